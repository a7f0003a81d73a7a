// Searching sorted sequences, and testing membership.
#include "plugins/common/loops.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::searching_rules {
namespace {

using namespace common;

/// Up to this length, comparing with every element is leaner than a search and costs little memory.
constexpr std::int64_t short_sequence = 64;

/// Whether a value belongs after an element. NaN belongs after everything.
Value belongs_after(Context& cx, Value element, Value value, bool right) {
  const Value after = right ? element <= value : element < value;
  return is_floating(value.dtype()) ? after | cx.op("IsNaN", {value}) : after;
}

/// A binary search. Its state is the count of elements known to come first, and how many more may.
Value bisect(Context& cx, Value sorted, Value values, bool right) {
  const SymInt length = sorted.size(-1);
  // One more element in front: a count is then the place of its last element, even if the sequence is empty.
  const Value padded = weave::concat(cx, {weave::full(cx, shape_with(sorted, -1, {1}), 0, sorted.dtype()), sorted}, -1);
  const auto iteration = [&](Value, const Values& state) {
    const Value step = (state[1] + 1) / 2;
    const Value ahead = state[0] + step;
    const Value probe = where(ahead > length, length, ahead);
    const Value element =
        sorted.rank() == 1 ? pick(cx, padded, 0, probe) : weave::gather_elements(cx, padded, -1, probe);
    return NextState{{where(belongs_after(cx, element, values, right), probe, state[0]), state[1] - step},
                     state[1] > step};
  };
  const Values start{weave::full(cx, values.shape(), 0, i64), cx.tensor(length, i64)};
  return loop_up_to(cx, std::numeric_limits<std::int64_t>::digits, start, iteration)[0];
}

Value search(Context& cx, Value sorted, Value values, bool narrow, bool right) {
  Value places;
  if (sorted.size(-1).highest() <= short_sequence) {
    const Value elements = sorted.rank() == 1 ? sorted : weave::unsqueeze(cx, sorted, {-2});
    places = count_over(cx, belongs_after(cx, elements, weave::unsqueeze(cx, values, {-1}), right), {-1});
  } else {
    places = bisect(cx, sorted, values, right);
  }
  return cx.cast(places, narrow ? i32 : i64);
}

Value searchsorted(Context& cx, Value sequence, Value values, bool narrow, bool right,
                   std::optional<std::string_view> side, std::optional<Value> sorter) {
  const Value sorted = sorter ? weave::gather_elements(cx, sequence, -1, *sorter) : sequence;
  return search(cx, sorted, values, narrow, right || side == "right");
}

Value bucketize(Context& cx, Value values, Value boundaries, bool narrow, bool right) {
  return search(cx, boundaries, values, narrow, right);
}

Value isin(Context& cx, Value elements, Value tests, bool /*assume_unique*/, bool invert) {
  const Value candidates = as_vector(cx, tests);
  const auto by_comparing = [&] {
    return cx.call("aten::any.dim", {equal(weave::unsqueeze(cx, elements, {-1}), candidates), -1});
  };
  const auto by_searching = [&] {
    const Value sorted = cx.call("aten::msort", {candidates});
    return bisect(cx, sorted, elements, false) < bisect(cx, sorted, elements, true);
  };
  const bool few = std::min(tests.numel().highest(), elements.numel().highest()) <= short_sequence;
  const Value found = few ? by_comparing() : cx.either(by_searching, by_comparing);
  return invert ? ~found : found;
}

}  // namespace

void add_to(Pack& pack) {
  for (const std::string signature :
       {"Tensor(Tensor sorted_sequence, Tensor self", "Scalar(Tensor sorted_sequence, Scalar self"}) {
    pack.op("aten::searchsorted." + signature +
            ", *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor")
        .promotes("sorted_sequence self")
        .rule(since(9), searchsorted);
  }
  for (const std::string signature : {"Tensor(Tensor self", "Scalar(Scalar self"}) {
    pack.op("aten::bucketize." + signature +
            ", Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor")
        .promotes("self boundaries")
        .rule(since(9), bucketize);
  }
  const auto membership = [&](const std::string& signature, const std::string& compared) {
    pack.op("aten::isin." + signature + ", *, bool assume_unique=False, bool invert=False) -> Tensor")
        .promotes(compared)
        .rule(since(9), isin);
  };
  membership("Tensor_Tensor(Tensor elements, Tensor test_elements", "elements test_elements");
  membership("Tensor_Scalar(Tensor elements, Scalar test_element", "elements test_element");
  membership("Scalar_Tensor(Scalar element, Tensor test_elements", "element test_elements");
}

}  // namespace opweave::opset9::searching_rules
