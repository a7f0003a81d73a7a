// Lists of tensors whose length is known only at run time.
#pragma once

#include <opweave/pack.hpp>

namespace opweave::common {

/// First in a list, it stands for items that cannot be reached. One can only append to such a list.
inline constexpr const char* earlier_items = "\x01 the items of earlier iterations";

/// Of a list whose length is static.
inline std::int64_t length_of(const Arg& list) {
  if (list.size() > 0 && list[0].same_as(earlier_items))
    decline("reads a list that a loop is filling, which needs opset 13");
  return static_cast<std::int64_t>(list.size());
}

inline Args items_in(const Arg& list) { return length_of(list) > 0 ? list.as<Args>() : Args{}; }

/// `dtype` is needed only for an empty list.
inline Arg to_sequence(Context& cx, const Arg& list, DType dtype = undefined) {
  if (list.kind() == OPW_SEQUENCE) return list;
  const Args items = items_in(list);
  for (const Arg& item : items) {
    if (item.kind() != OPW_TENSOR || item.type().dtype != items.front().type().dtype) {
      decline("a list whose length or index is known only at run time must hold tensors of one dtype");
    }
  }
  if (items.empty() && dtype == undefined) decline("the list is empty");
  return (items.empty() ? cx.ops("SequenceEmpty", 1, {}, {{"dtype", dtype}}) : cx.ops("SequenceConstruct", 1, items))
      .front();
}

}  // namespace opweave::common
