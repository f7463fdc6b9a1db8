"""Runs a case through the CUDA driver API."""

import ctypes
import struct
from contextlib import ExitStack
from ctypes import addressof, byref, c_size_t, c_uint64, c_void_p

from model import FORMATS, Case, Image, Sampler

_HOST, _ARRAY = 1, 3
_PITCH = 512


class DriverError(Exception):
    """A call failed."""


class Device:
    """Device 0 of whichever `libcuda.so.1` the dynamic loader finds."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        self._cleanup = ExitStack()
        self._call("cuInit", 0)
        self._call("cuCtxSetCurrent", self._create("cuDevicePrimaryCtxRetain", None, 0))

    def run(self, case: Case, count: int) -> bytes:
        """Four words for each of `count` rows, or the image if the case stores to it."""
        with self._cleanup:
            module = self._create("cuModuleLoadData", "cuModuleUnload", case.ptx().encode())
            function = self._create("cuModuleGetFunction", None, module, b"test")
            resource = self._resource(case.image, case.contents())
            if case.sampler is None:
                handle = self._create("cuSurfObjectCreate", "cuSurfObjectDestroy", resource)
            else:
                handle = self._create(
                    "cuTexObjectCreate", "cuTexObjectDestroy", resource, _describe(case.sampler), None
                )
            out = self._upload(bytes(16 * count))
            values = [handle, self._upload(case.rows(count) or b"\0"), out, c_uint64(count)]
            parameters = (c_void_p * len(values))(*map(addressof, values))
            threads = 1 if case.stores else min(count, 256)
            self._call("cuLaunchKernel", function, 1, 1, 1, threads, 1, 1, 0, None, parameters, None)
            self._call("cuCtxSynchronize")
            if case.stores:
                result = ctypes.create_string_buffer(len(case.contents()[0]))
                array = struct.unpack_from("Q", resource, 8)[0]
                self._copy((_ARRAY, 0, array), (_HOST, addressof(result), 0), case.image, 0)
            else:
                result = ctypes.create_string_buffer(16 * count)
                self._call("cuMemcpyDtoH_v2", result, out, c_size_t(len(result)))
            return result.raw

    def _call(self, name: str, *arguments: object) -> None:
        if status := self._library[name](*arguments):
            raise DriverError(f"{name} returned {status}")

    def _create(self, name: str, destroy: str | None, *arguments: object) -> c_uint64:
        handle = c_uint64()
        self._call(name, byref(handle), *arguments)
        if destroy:
            self._cleanup.callback(self._library[destroy], handle)
        return handle

    def _upload(self, data: bytes) -> c_uint64:
        address = self._create("cuMemAlloc_v2", "cuMemFree_v2", c_size_t(len(data)))
        self._call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
        return address

    def _resource(self, image: Image, levels: list[bytes]) -> bytes:
        """A `CUDA_RESOURCE_DESC` of a new copy of the image."""
        texel = (FORMATS[image.kind][0], image.channels)
        width, height, _ = image.size
        description = struct.pack("3Q3I4x", *image.size, *texel, image.flags)
        if image.in_linear_memory and not height:
            fields = struct.pack("IQ2IQ", 2, self._upload(levels[0]).value, *texel, len(levels[0]))
        elif image.in_linear_memory:
            row = width * image.texel_bytes
            padded = b"".join(levels[0][y * row :][:row].ljust(_PITCH, b"\x55") for y in range(height))
            fields = struct.pack("IQ2I3Q", 3, self._upload(padded).value, *texel, width, height, _PITCH)
        elif image.levels:
            whole = self._create("cuMipmappedArrayCreate", "cuMipmappedArrayDestroy", description, image.levels)
            for level, data in enumerate(levels):
                self._fill(self._create("cuMipmappedArrayGetLevel", None, whole, level), image, level, data)
            fields = struct.pack("IQ", 1, whole.value)
        else:
            array = self._create("cuArray3DCreate_v2", "cuArrayDestroy", description)
            self._fill(array, image, 0, levels[0])
            fields = struct.pack("IQ", 0, array.value)
        return fields.ljust(144, b"\0")

    def _fill(self, array: c_uint64, image: Image, level: int, data: bytes) -> None:
        buffer = ctypes.create_string_buffer(data)
        self._copy((_HOST, addressof(buffer), 0), (_ARRAY, 0, array.value), image, level)

    def _copy(self, source: tuple[int, int, int], target: tuple[int, int, int], image: Image, level: int) -> None:
        """Each end is a memory type, a host pointer and an array."""
        width, height, depth = image.extent(level)
        row = width * image.texel_bytes
        ends = (struct.pack("32xIQ8xQ8x2Q", *end, row, height) for end in (source, target))
        self._call("cuMemcpy3D_v2", b"".join(ends) + struct.pack("3Q", row, height, depth))


def _describe(sampler: Sampler) -> bytes:
    """A `CUDA_TEXTURE_DESC`."""
    filters = (sampler.linear, sampler.flags, sampler.anisotropy, sampler.linear_levels)
    return struct.pack("7I7f48x", *sampler.address, *filters, sampler.bias, *sampler.level_range, *sampler.border)
