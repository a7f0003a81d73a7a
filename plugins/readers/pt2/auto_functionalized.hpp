// The wrapper with which run_decompositions() hides a custom operator's writes.
#pragma once

#include <opweave/reader.hpp>

namespace opweave::pt2 {

inline constexpr std::string_view auto_functionalized = "higher_order::auto_functionalized_v2";
/// The older wrapper does not say which arguments are written, so the host unwraps it, by the operator's schema.
inline constexpr std::string_view auto_functionalized_v1 = "higher_order::auto_functionalized";

/// Adds what the wrapper stands for: a copy of each tensor that is written, and the operator's own call on views of the
/// copies. So the operator needs only the rule that it has in a program without the wrapper.
void add_unwrapped(Reader& reader, const Operation& wrapper);

}  // namespace opweave::pt2
