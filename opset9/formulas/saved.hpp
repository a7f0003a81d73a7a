// Results in which a kernel saves something of its own for its backward pass.
#pragma once

#include "plugins/common/dependents.hpp"
#include "plugins/common/shapes.hpp"

namespace opweave::opset9 {

/// Declines unless only the operators in `backward` read this result.
inline void require_only_saved(Context& cx, std::size_t result, std::initializer_list<std::string_view> backward) {
  const auto only_saves = [&](const common::Reader& reader) {
    if (common::is_one_of(reader.op, {"aten::detach", "aten::alias"})) return common::Verdict::passes_on;
    return common::is_one_of(reader.op, backward) ? common::Verdict::ends : common::Verdict::fails;
  };
  if (cx.about(OPW_ABOUT_RESULTS).is_none() || !common::holds_for_readers(cx, {result}, only_saves))
    decline("result " + std::to_string(result) + " is meant for the backward pass");
}

/// For a vector that the rules of `backward` do without: zeros, or none if nothing reads it. It has the recorded
/// length, which depends on the path that the kernel took, or else `length`.
inline Value unread_result(Context& cx, std::size_t result, std::initializer_list<std::string_view> backward,
                           SymInt length) {
  if (!cx.uses_result(result)) return {};
  require_only_saved(cx, result, backward);
  const Type type = cx.about(OPW_ABOUT_RESULTS)[result].type();
  if (type.dtype == undefined) return {};
  Sizes shape;
  for (const Arg& size : type.shape.value_or(Args{length})) shape.push_back(size.value_or(length));
  return weave::full(cx, shape, 0, type.dtype);
}

}  // namespace opweave::opset9
