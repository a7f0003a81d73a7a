// The operators that the host adds to a program by name. An opset pack must declare them, as opset9 does.
#pragma once

#include <string_view>

namespace opweave::impl::host_operators {

inline constexpr std::string_view snapshot =
    "weave::snapshot";                                         ///< a value as it is at this point, before later writes
inline constexpr std::string_view assign = "weave::assign";    ///< a new value in a tensor's dtype and shape
inline constexpr std::string_view convert = "weave::convert";  ///< a tensor in another dtype
inline constexpr std::string_view full = "weave::full";        ///< a tensor that holds one number
inline constexpr std::string_view positions = "weave::positions";    ///< each element's row-major position
inline constexpr std::string_view put = "weave::put";                ///< writes elements at such positions
inline constexpr std::string_view undo_alias = "weave::undo_alias";  ///< the inverse of a view that is its base itself
inline constexpr std::string_view require_no_gaps = "weave::require_no_gaps";  ///< checks that a view was no copy
inline constexpr std::string_view require_copy = "weave::require_copy";        ///< checks that a copy was no view
inline constexpr std::string_view require_filled = "weave::require_filled";    ///< see RecordedType::may_be_unfilled
inline constexpr std::string_view raise_if = "weave::raise_if";  ///< checks that a branch which raises is not taken
inline constexpr std::string_view sequence = "weave::sequence";  ///< a list as an ONNX sequence
inline constexpr std::string_view list_append = "weave::list_append";  ///< a list with one more item
inline constexpr std::string_view list_extend = "weave::list_extend";  ///< a list with several more items
inline constexpr std::string_view list_add = "weave::list_add";        ///< two lists as one
inline constexpr std::string_view move_batch = "weave::move_batch";    ///< puts the axis of a vmap's batch elsewhere
inline constexpr std::string_view batched = "weave::batched";          ///< one node for each item of a batch
/// A reader adds this one, and functionalize removes it: a call of an operator on copies of what that writes to.
inline constexpr std::string_view on_copies = "weave::on_copies";

}  // namespace opweave::impl::host_operators
