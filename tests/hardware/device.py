"""Runs cases on device 0 of whichever `libcuda.so.1` the dynamic loader finds."""

import ctypes
from ctypes import byref, c_int32, c_size_t, c_uint32, c_uint64, c_void_p

from case import Case, TensorMap


class DriverError(Exception):
    """A call failed. The context may be spoiled."""


class Device:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        self._modules: dict[str, c_void_p] = {}
        context = c_void_p()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self._call("cuCtxSetCurrent", context)

    def run(self, case: Case) -> bytes | None:
        """The buffers after the launch, or `None` if the driver refuses the tensor map."""
        addresses = [self._upload(buffer) for buffer in case.buffers]
        try:
            values = [*addresses, *map(c_uint32, case.arguments)]
            parameters = [ctypes.addressof(value) for value in values]
            storage = ctypes.create_string_buffer(256)
            if case.tensor_map:
                parameters.append(ctypes.addressof(storage) + 127 & -128)
                if self._encode(parameters[-1], case.tensor_map, addresses[0].value):
                    return None
            shape = (case.grid, 1, 1, case.block, 1, 1)
            pointers = (c_void_p * len(parameters))(*parameters)
            self._call("cuLaunchKernel", self._function(case), *shape, 0, None, pointers, None)
            self._call("cuCtxSynchronize")
            return b"".join(map(self._download, addresses, map(len, case.buffers)))
        finally:
            for address in addresses:
                self._library.cuMemFree_v2(address)

    def _call(self, name: str, *arguments: object) -> None:
        if status := self._library[name](*arguments):
            raise DriverError(f"{name} returned {status}")

    def _function(self, case: Case) -> c_void_p:
        if case.ptx not in self._modules:
            module = c_void_p()
            self._call("cuModuleLoadData", byref(module), case.ptx.encode())
            self._modules[case.ptx] = module
        function = c_void_p()
        self._call("cuModuleGetFunction", byref(function), self._modules[case.ptx], case.entry.encode())
        return function

    def _upload(self, data: bytes) -> c_uint64:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(len(data)))
        self._call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
        return address

    def _download(self, address: c_uint64, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        self._call("cuMemcpyDtoH_v2", buffer, address, c_size_t(size))
        return buffer.raw

    def _encode(self, place: int, spec: TensorMap, address: int) -> int:
        tensor = (spec.data_type, len(spec.dimensions), c_void_p(address + spec.offset))
        extent = ((c_uint64 * 8)(*spec.dimensions), (c_uint64 * 8)(*spec.strides))
        options = ((c_uint32 * 8)(*spec.steps), spec.interleave, spec.swizzle, 0, spec.fill)
        box: tuple[object, ...]
        if spec.corners:
            encode = self._library.cuTensorMapEncodeIm2col
            box = (*((c_int32 * 8)(*corner) for corner in spec.corners), *spec.box)
        else:
            encode, box = self._library.cuTensorMapEncodeTiled, ((c_uint32 * 8)(*spec.box),)
        return int(encode(c_void_p(place), *tensor, *extent, *box, *options))
