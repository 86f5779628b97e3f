#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace flowgpu {

/// The base of every exception that the library throws. `what()` names the cause.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// An argument has the wrong value, precision or device.
class ArgumentError : public Error {
public:
    using Error::Error;
};

/// A tensor has the wrong shape.
class ShapeError : public ArgumentError {
public:
    using ArgumentError::ArgumentError;
};

/// A JSON definition is invalid, or the weights do not fit it.
class DefinitionError : public Error {
public:
    using Error::Error;
};

/// A file cannot be read or written, or is malformed.
class FileError : public Error {
public:
    using Error::Error;
};

/// A device is missing, or a call to it failed.
class DeviceError : public Error {
public:
    using Error::Error;
};

/// Training cannot go on: the loss or its gradient is not finite, step after step.
class TrainingError : public Error {
public:
    using Error::Error;
};

/// The host or the device is out of memory.
class MemoryError : public Error {
public:
    using Error::Error;
};

}  // namespace flowgpu
#pragma GCC visibility pop
