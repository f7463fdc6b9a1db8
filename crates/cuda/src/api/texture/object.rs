//! Creating, describing and destroying texture and surface objects.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use warpcheck_device::{Error, Resource, Result};
use warpcheck_texture::Format;

use super::array::array;
use super::resource::{self, Description};
use super::sampler::{DriverSampler, RuntimeSampler};
use crate::abi::{Handle, In, Out};
use crate::call::Cx;
use crate::exports::api;

/// What an object was created from, for the calls that give it back.
#[derive(Clone, Copy)]
struct Created {
    resource: Resource,
    format: Format,
    sampler: Option<DriverSampler>,
}

static OBJECTS: Mutex<BTreeMap<Handle, Created>> = Mutex::new(BTreeMap::new());

api! {
    fn cudaCreateTextureObject | cuTexObjectCreate(
        cx, out: Out<Handle>, resource: In<Description>, sampler: In<DriverSampler>, view: In<u8>,
    ) {
        let (device, resource) = (cx.device()?, resource::read(cx, resource)?);
        if !view.is_null() {
            return Err(Error::unsupported("warpcheck does not implement resource views of textures"));
        }
        let image = device.image(&cx.call(), resource)?;
        let format = image.format;
        let sampler = if cx.is_runtime() { sampler.cast::<RuntimeSampler>().get()?.for_driver(format)? } else { sampler.get()? };
        let create = || device.create_texture(&cx.call(), image, sampler.read()?);
        out.set_with(|| Ok(remember(create()?, Created { resource, format, sampler: Some(sampler) })))
    }

    fn cudaCreateSurfaceObject | cuSurfObjectCreate(cx, out: Out<Handle>, resource: In<Description>) {
        let (device, resource) = (cx.device()?, resource::read(cx, resource)?);
        let Resource::Array(handle) = resource else {
            return Err(Error::invalid("a surface's resource is not an array", "allocate it with cudaMallocArray"));
        };
        let image = array(cx, handle)?.image;
        let created = Created { resource, format: image.format, sampler: None };
        out.set_with(|| Ok(remember(device.create_surface(&cx.call(), image)?, created)))
    }

    fn cudaDestroyTextureObject | cudaDestroySurfaceObject | cuTexObjectDestroy | cuSurfObjectDestroy(cx, handle: Handle) {
        cx.device()?.destroy_object(&cx.call(), handle);
        OBJECTS.lock().remove(&handle);
        Ok(())
    }

    fn cudaGetTextureObjectResourceDesc | cudaGetSurfaceObjectResourceDesc | cuTexObjectGetResourceDesc
        | cuSurfObjectGetResourceDesc(cx, out: Out<Description>, handle: Handle)
    {
        let Created { resource, format, .. } = created(cx, handle)?;
        resource::write(cx, out, resource, format)
    }

    fn cudaGetTextureObjectTextureDesc | cuTexObjectGetTextureDesc(cx, out: Out<DriverSampler>, handle: Handle) {
        let Created { sampler: Some(sampler), format, .. } = created(cx, handle)? else { return Err(no_object(handle)) };
        if cx.is_runtime() { out.cast().set(sampler.for_runtime(format)) } else { out.set(sampler) }
    }
}

fn remember(handle: Handle, created: Created) -> Handle {
    OBJECTS.lock().insert(handle, created);
    handle
}

fn created(cx: &Cx, handle: Handle) -> Result<Created> {
    // A reset of the device destroys objects too.
    let is_live = cx.device()?.memory().find(handle).is_some();
    OBJECTS.lock().get(&handle).copied().filter(|_| is_live).ok_or_else(|| no_object(handle))
}

fn no_object(handle: Handle) -> Error {
    Error::invalid(
        format!("{handle:#x} is not such an object"),
        "pass a handle that has been created and not destroyed",
    )
}
