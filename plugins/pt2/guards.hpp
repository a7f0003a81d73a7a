// What tracing assumed of the inputs' sizes, which an archive records as Python text.
#pragma once

#include <map>
#include <opweave/reader.hpp>

namespace opweave::pt2 {

using InputsByName = std::map<std::string, Arg, std::less<>>;

/// The guard in terms of the inputs' names: "x.shape[0] % 2 == 0". None if it only equates sizes of one symbol.
std::optional<std::string> assumption_of(std::string_view guard, const InputsByName& inputs);

}  // namespace opweave::pt2
