"""The CUDA runtime's error codes, the exceptions, and each thread's last error."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sequence
from enum import IntEnum
from typing import TypeVar

from cudart_py._thread import this_thread

_T = TypeVar("_T")


class CudaErrorCode(IntEnum):
    """``cudaError_t`` of CUDA 13.0, without the prefix ``cuda``."""

    Success = 0
    ErrorInvalidValue = 1
    ErrorMemoryAllocation = 2
    ErrorInitializationError = 3
    ErrorCudartUnloading = 4
    ErrorProfilerDisabled = 5
    ErrorProfilerNotInitialized = 6
    ErrorProfilerAlreadyStarted = 7
    ErrorProfilerAlreadyStopped = 8
    ErrorInvalidConfiguration = 9
    ErrorInvalidPitchValue = 12
    ErrorInvalidSymbol = 13
    ErrorInvalidHostPointer = 16
    ErrorInvalidDevicePointer = 17
    ErrorInvalidTexture = 18
    ErrorInvalidTextureBinding = 19
    ErrorInvalidChannelDescriptor = 20
    ErrorInvalidMemcpyDirection = 21
    ErrorAddressOfConstant = 22
    ErrorTextureFetchFailed = 23
    ErrorTextureNotBound = 24
    ErrorSynchronizationError = 25
    ErrorInvalidFilterSetting = 26
    ErrorInvalidNormSetting = 27
    ErrorMixedDeviceExecution = 28
    ErrorNotYetImplemented = 31
    ErrorMemoryValueTooLarge = 32
    ErrorStubLibrary = 34
    ErrorInsufficientDriver = 35
    ErrorCallRequiresNewerDriver = 36
    ErrorInvalidSurface = 37
    ErrorDuplicateVariableName = 43
    ErrorDuplicateTextureName = 44
    ErrorDuplicateSurfaceName = 45
    ErrorDevicesUnavailable = 46
    ErrorIncompatibleDriverContext = 49
    ErrorMissingConfiguration = 52
    ErrorPriorLaunchFailure = 53
    ErrorLaunchMaxDepthExceeded = 65
    ErrorLaunchFileScopedTex = 66
    ErrorLaunchFileScopedSurf = 67
    ErrorSyncDepthExceeded = 68
    ErrorLaunchPendingCountExceeded = 69
    ErrorInvalidDeviceFunction = 98
    ErrorNoDevice = 100
    ErrorInvalidDevice = 101
    ErrorDeviceNotLicensed = 102
    ErrorSoftwareValidityNotEstablished = 103
    ErrorStartupFailure = 127
    ErrorInvalidKernelImage = 200
    ErrorDeviceUninitialized = 201
    ErrorMapBufferObjectFailed = 205
    ErrorUnmapBufferObjectFailed = 206
    ErrorArrayIsMapped = 207
    ErrorAlreadyMapped = 208
    ErrorNoKernelImageForDevice = 209
    ErrorAlreadyAcquired = 210
    ErrorNotMapped = 211
    ErrorNotMappedAsArray = 212
    ErrorNotMappedAsPointer = 213
    ErrorECCUncorrectable = 214
    ErrorUnsupportedLimit = 215
    ErrorDeviceAlreadyInUse = 216
    ErrorPeerAccessUnsupported = 217
    ErrorInvalidPtx = 218
    ErrorInvalidGraphicsContext = 219
    ErrorNvlinkUncorrectable = 220
    ErrorJitCompilerNotFound = 221
    ErrorUnsupportedPtxVersion = 222
    ErrorJitCompilationDisabled = 223
    ErrorUnsupportedExecAffinity = 224
    ErrorUnsupportedDevSideSync = 225
    ErrorContained = 226
    ErrorInvalidSource = 300
    ErrorFileNotFound = 301
    ErrorSharedObjectSymbolNotFound = 302
    ErrorSharedObjectInitFailed = 303
    ErrorOperatingSystem = 304
    ErrorInvalidResourceHandle = 400
    ErrorIllegalState = 401
    ErrorLossyQuery = 402
    ErrorSymbolNotFound = 500
    ErrorNotReady = 600
    ErrorIllegalAddress = 700
    ErrorLaunchOutOfResources = 701
    ErrorLaunchTimeout = 702
    ErrorLaunchIncompatibleTexturing = 703
    ErrorPeerAccessAlreadyEnabled = 704
    ErrorPeerAccessNotEnabled = 705
    ErrorSetOnActiveProcess = 708
    ErrorContextIsDestroyed = 709
    ErrorAssert = 710
    ErrorTooManyPeers = 711
    ErrorHostMemoryAlreadyRegistered = 712
    ErrorHostMemoryNotRegistered = 713
    ErrorHardwareStackError = 714
    ErrorIllegalInstruction = 715
    ErrorMisalignedAddress = 716
    ErrorInvalidAddressSpace = 717
    ErrorInvalidPc = 718
    ErrorLaunchFailure = 719
    ErrorCooperativeLaunchTooLarge = 720
    ErrorTensorMemoryLeak = 721
    ErrorNotPermitted = 800
    ErrorNotSupported = 801
    ErrorSystemNotReady = 802
    ErrorSystemDriverMismatch = 803
    ErrorCompatNotSupportedOnDevice = 804
    ErrorMpsConnectionFailed = 805
    ErrorMpsRpcFailure = 806
    ErrorMpsServerNotReady = 807
    ErrorMpsMaxClientsReached = 808
    ErrorMpsMaxConnectionsReached = 809
    ErrorMpsClientTerminated = 810
    ErrorCdpNotSupported = 811
    ErrorCdpVersionMismatch = 812
    ErrorStreamCaptureUnsupported = 900
    ErrorStreamCaptureInvalidated = 901
    ErrorStreamCaptureMerge = 902
    ErrorStreamCaptureUnmatched = 903
    ErrorStreamCaptureUnjoined = 904
    ErrorStreamCaptureIsolation = 905
    ErrorStreamCaptureImplicit = 906
    ErrorCapturedEvent = 907
    ErrorStreamCaptureWrongThread = 908
    ErrorTimeout = 909
    ErrorGraphExecUpdateFailure = 910
    ErrorExternalDevice = 911
    ErrorInvalidClusterSize = 912
    ErrorFunctionNotLoaded = 913
    ErrorInvalidResourceType = 914
    ErrorInvalidResourceConfiguration = 915
    ErrorUnknown = 999
    ErrorApiFailureBase = 10000

    def wrap(self) -> None:
        """Raise :class:`CudaError` unless this is ``Success``."""
        if self:
            raise cuda_error(self)

    def wrap_value(self, value: _T) -> _T:
        """Return ``value`` for ``Success``, and raise :class:`CudaError` otherwise."""
        self.wrap()
        return value

    def eprint_error(self) -> None:
        """Write the code to stderr unless it is ``Success``."""
        if self:
            print(CudaError(self), file=sys.stderr)

    def eprint_error_and_backtrace(self) -> None:
        """Write the code and the call stack to stderr unless it is ``Success``."""
        if self:
            self.eprint_error()
            traceback.print_stack()


# These come from earlier device work, and leave its context unusable.
STICKY_CODES = frozenset({226, 700, 702, 710, *range(714, 720), 721, 810, 911})


class CudaError(RuntimeError):
    """A failure of the driver or the device. ``code`` is the runtime API's name for it."""

    code: CudaErrorCode

    def __init__(self, code: CudaErrorCode | int, message: str | None = None) -> None:
        self.code = CudaErrorCode(code)
        super().__init__(self.code, message)

    def __str__(self) -> str:
        code, message = self.args
        return f"{code.name} ({code.value})" + (f": {message}" if message else "")


class CompileError(RuntimeError):
    """A module did not compile. ``log`` is all that the compiler said."""

    log: str
    name: str
    options: tuple[str, ...]

    def __init__(self, log: str, name: str, options: Sequence[str] = ()) -> None:
        self.log, self.name, self.options = log, name, tuple(options)
        super().__init__(log, name, self.options)

    def __str__(self) -> str:
        return f"cannot compile {self.name}:\n{self.log}"


class StreamRaceError(RuntimeError):
    """The host back end saw two streams touch the same memory with nothing to order them."""


def cuda_error(code: CudaErrorCode, message: str | None = None) -> CudaError:
    """Return the exception to raise, and make its code this thread's last error."""
    if code != CudaErrorCode.ErrorNotReady:
        this_thread.last_error = code
    return CudaError(code, message)


class keeping_last_error:
    """Keeps failures that the ``with`` block handles out of the user's last-error slot."""

    def __enter__(self) -> None:
        self._before = this_thread.last_error

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            this_thread.last_error = self._before
