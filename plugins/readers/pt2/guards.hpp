// What the capture assumed of the inputs' sizes, which an archive records as Python text.
#pragma once

#include <map>
#include <opweave/reader.hpp>

#include "json.hpp"

namespace opweave::pt2 {

using InputsByName = std::map<std::string, Arg, std::less<>>;

/// Adds the guards of `program`, in terms of the inputs' names: "x.shape[0] % 2 == 0". If a live capture has `traced`
/// them to the code that raised each, that list takes the place of PyTorch's.
void add_guards(Reader& reader, const Json& program, const std::optional<Json>& traced, const InputsByName& inputs);

}  // namespace opweave::pt2
