// All that a pack needs: header-only C++ over the C interface of abi.h.
#pragma once

// IWYU pragma: begin_exports
#include <opweave/pack/context.hpp>
#include <opweave/pack/registration.hpp>
#include <opweave/pack/values.hpp>
// IWYU pragma: end_exports
