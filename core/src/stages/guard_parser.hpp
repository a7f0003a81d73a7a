// Reads a guard, which is a Python expression of the inputs' sizes.
#pragma once

#include "sizes/formula.hpp"

namespace opweave::core {

/// What "x.shape[0]", or the name of an integer input, stands for.
using SizesByText = std::map<std::string, Sym, std::less<>>;

/// None if `text` is not such an expression, or uses more of Python than a Formula has.
std::optional<Formula> parse_guard(std::string_view text, const SizesByText& sizes);

}  // namespace opweave::core
