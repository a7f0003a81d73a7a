// Reads a guard, which is a Python expression of the inputs' sizes.
#pragma once

#include "ir/sizes/formula.hpp"

namespace opweave::impl {

/// What "x.shape[0]", or the name of an integer input, stands for.
using SizesByText = std::map<std::string, Sym, std::less<>>;

/// How a guard is written, which its formula no longer shows.
struct GuardSyntax {
  std::optional<std::int64_t> limit;  ///< the number on one side, if the guard is one comparison with a number
  bool is_bare = false;               ///< the other side is an input's size, as in `n > 2`
  bool needs_python = false;          ///< it calls a function that no operator's shape function calls
};

/// None if `text` is not such an expression, or uses more of Python than a Formula has.
std::optional<Formula> parse_guard(std::string_view text, const SizesByText& sizes, GuardSyntax& form);

}  // namespace opweave::impl
