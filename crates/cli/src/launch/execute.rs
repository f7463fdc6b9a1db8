//! One launch on a fresh device.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use anyhow::{Context, Result, bail};
use warpcheck_check::Races;
use warpcheck_device::{Call, Device, Error, Host, Launch, Options, Stream};
use warpcheck_events::Dim3;
use warpcheck_report::Message;

use super::Request;
use super::bind::{Bound, bind};
use super::select::Selected;
use crate::reporter::Reporter;
use crate::settings::Settings;

struct Terminal(Sender<Message>);

impl Host for Terminal {
    fn report(&self, message: Message) {
        // The receiver outlives all work on the device.
        _ = self.0.send(message);
    }

    fn print(&self, stdout: &[u8], stderr: &[u8]) {
        // A kernel's `printf` cannot fail.
        _ = io::stdout().write_all(stdout);
        _ = io::stderr().write_all(stderr);
    }
}

/// Gives the buffers as the kernel left them, or `None` if it could not be started.
pub fn once(
    kernel: &Selected,
    request: &Request,
    settings: &Settings,
    seed: u64,
    reporter: &mut Reporter<'_>,
) -> Result<Option<Bound>> {
    let (checks, schedule) = (settings.policy.reported(), &request.schedule);
    let options = Options {
        model: settings.device,
        settings: warpcheck_device::Settings {
            threads: schedule.threads(),
            seed,
            track_undefined: checks.needs_undefined_values(),
            ..Default::default()
        },
        level: schedule.level(),
        observer: checks.needs_ordering().then(|| Arc::new(Races::new()) as _),
    };
    let (sender, messages) = mpsc::channel();
    let outcome = run(&Device::new(options, Arc::new(Terminal(sender))), kernel, request);
    messages.try_iter().for_each(|message| reporter.receive(message));
    match outcome.map_err(anyhow::Error::downcast) {
        Ok(bound) => return Ok(Some(bound)),
        Err(Ok(Error::Unsupported(unsupported))) => reporter.receive(Message::Unsupported(unsupported)),
        Err(Ok(refusal)) => bail!("cannot launch the kernel: {refusal}"),
        Err(Err(other)) => return Err(other),
    }
    Ok(None)
}

fn run(device: &Device, selected: &Selected, request: &Request) -> Result<Bound> {
    let module = device.load(selected.module.clone())?;
    let function = module.function(&selected.name).context("the module has lost its kernel")?;
    let kernel = function.kernel()?;
    let block = request.block.or(kernel.tuning().required_threads.map(Dim3));
    let block = block.context("say how many threads a block has, as in `--block 256`")?;
    let bound = bind(&kernel, &request.arguments, device.memory())?;
    for name in request.print.iter().chain(request.save.iter().map(|(name, _)| name)) {
        bound.buffer(name)?;
    }

    // A host program would opt in to these.
    function.set_max_dynamic_shared(request.shared.into())?;
    function.attributes(|attributes| attributes.non_portable_clusters = true);
    let launch = Launch {
        cluster: request.cluster,
        dynamic_shared: request.shared.into(),
        cooperative: request.cooperative,
        ..Launch::new(request.grid, block, bound.parameters.clone())
    };
    device.launch(&Call::named("warpcheck launch"), Stream::LEGACY, function, launch)?;
    // A launch that fails has reported why.
    _ = device.synchronize();
    Ok(bound)
}
