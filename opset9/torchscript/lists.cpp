// TorchScript's lists, tuples and dicts. A tuple is a list here.
// Where lengths and indices are fixed the same function serves as the infer trait, and nothing is left to lower.
#include <opweave/weave.hpp>

#include "plugins/common/scalars.hpp"
#include "plugins/common/shapes.hpp"
#include "sequences.hpp"

namespace opweave::opset9::lists_rules {
namespace {

using namespace common;

Operator rearranges(Pack& pack, const std::string& schema, const Callback& function) {
  return pack.op(schema).infer(function).rule(since(9), function);
}

/// Declares an operator that changes its first argument, and the one that returns the changed list instead.
Operator changes(Pack& pack, const std::string& schema, const std::string& functional, const Callback& function) {
  const std::size_t name = schema.find("(a!) ") + 5;
  const std::string list = schema.substr(name, schema.find_first_of(",)", name) - name);
  pack.op(schema).twin([list, op = functional.substr(0, functional.find('('))](Context&, const AllArguments&) {
    return Arg::tuple({op, Args{list}});
  });
  return rearranges(pack, functional, function);
}

bool may_alias(Context& /*cx*/, const AllArguments& /*arguments*/) { decline("it is one of the list's tensors"); }

std::int64_t position(std::int64_t index, std::int64_t length) {
  if (index < -length || index >= length) decline("the index is out of the list's range");
  return index < 0 ? index + length : index;
}

Args::iterator place(Args& items, std::int64_t index) { return items.begin() + position(index, std::ssize(items)); }

std::int64_t clamped(std::int64_t index, std::int64_t length, std::int64_t lowest, std::int64_t highest) {
  return std::clamp(index < 0 ? index + length : index, lowest, highest);
}

// Fixed lists

Arg item(Context& /*cx*/, const Arg& list, std::int64_t index) { return list[position(index, length_of(list))]; }

Arg unpack(Context& cx, const Arg& list) {
  const Args items = items_in(list);
  if (const Arg results = cx.about(OPW_ABOUT_RESULTS); !results.is_none() && results.size() != items.size()) {
    decline("the list has " + std::to_string(items.size()) + " items");
  }
  return Arg::tuple(items);
}

Args slice(Context& /*cx*/, const Arg& list, std::optional<std::int64_t> start, std::optional<std::int64_t> end,
           std::int64_t step) {
  const Args items = items_in(list);
  if (step == 0) decline("the step is 0");
  const std::int64_t length = std::ssize(items);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto bound = [&](std::optional<std::int64_t> index, bool low) {
    return index ? clamped(*index, length, lowest, lowest + length) : lowest + (low ? 0 : length);
  };
  Args part;
  const std::int64_t stop = bound(end, step < 0);
  step = std::clamp(step, -length - 1, length + 1);
  for (std::int64_t i = bound(start, step > 0); step > 0 ? i < stop : i > stop; i += step) part.push_back(items[i]);
  return part;
}

Args extend(Context& /*cx*/, Args items, const Arg& more) {
  for (const Arg& added : items_in(more)) items.push_back(added);
  return items;
}

Args repeat(Context& cx, const Arg& list, std::int64_t count) {
  if (count > (1 << 20) / std::max<std::int64_t>(length_of(list), 1)) decline("the list would be too long");
  Args items;
  for (std::int64_t i = 0; i < count; ++i) items = extend(cx, std::move(items), list);
  return items;
}

/// Sizes are ordered by comparing and exchanging, since their order may show only at run time.
Args sort(Context& /*cx*/, Args items, bool descending) {
  constexpr std::size_t most_sizes = 8;
  if (std::ranges::all_of(items, &Arg::is_literal)) {
    std::ranges::stable_sort(items, [descending](const Arg& first, const Arg& second) {
      const auto& [a, b] = descending ? std::tie(second, first) : std::tie(first, second);
      return a.kind() == OPW_FLOAT ? a.as<double>() < b.as<double>() : a.as<std::int64_t>() < b.as<std::int64_t>();
    });
    return items;
  }
  if (items.size() > most_sizes) decline("sorts at most 8 integers that are known only at run time");
  auto sizes = Arg(items).as<Sizes>();
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    for (std::size_t j = i + 1; j < sizes.size(); ++j)
      std::tie(sizes[i], sizes[j]) = std::pair(min(sizes[i], sizes[j]), max(sizes[i], sizes[j]));
  }
  if (descending) std::ranges::reverse(sizes);
  return {sizes.begin(), sizes.end()};
}

Args without_first(Context& /*cx*/, Args items, const Arg& unwanted) {
  const auto is_static = [](const Arg& one) { return one.is_literal() || one.kind() == OPW_STRING; };
  if (!is_static(unwanted) || !std::ranges::all_of(items, is_static)) decline("needs items that are known at export");
  const auto found = std::ranges::find_if(items, [&](const Arg& one) { return one.same_as(unwanted); });
  if (found == items.end()) decline("the list lacks the item");
  items.erase(found);
  return items;
}

void add_fixed_lists(Pack& pack) {
  const auto collect = [](Context&, const AllArguments& arguments) { return arguments.items; };
  const auto same = [](Context&, const Arg& value) { return value; };
  rearranges(pack, "prim::ListConstruct(...) -> Any", collect);
  rearranges(pack, "prim::TupleConstruct(...) -> Any", collect);
  rearranges(pack, "prim::ListUnpack(Any list) -> ...", unpack);
  rearranges(pack, "prim::TupleUnpack(Any tup) -> ...", unpack);
  rearranges(pack, "prim::TupleIndex(Any tup, int i) -> Any", item);
  rearranges(pack, "prim::Constant(t value) -> t", same);
  rearranges(pack, "prim::unchecked_cast(t x) -> t", same);
  rearranges(pack, "prim::unchecked_unwrap_optional(t(a)? optional) -> t(a)", same);
  rearranges(pack, "aten::_unwrap_optional(t(a)? optional) -> t(a)", same);
  rearranges(pack, "prim::Uninitialized() -> Any", [](Context&) { return Arg::tuple({Arg::tuple({})}); });
  rearranges(pack, "aten::__getitem__.t(t[](a) list, int idx) -> t(*)", item).aliases_if(may_alias);
  rearranges(pack, "aten::len.t(t[] a) -> int", [](Context&, const Arg& list) { return length_of(list); });
  rearranges(pack, "aten::slice.t(t[] l, int? start=None, int? end=None, int step=1) -> t[]", slice);
  rearranges(pack, "aten::add.t(t[] a, t[] b) -> t[]", extend);
  rearranges(pack, "aten::mul.left_t(t[] l, int n) -> t[]", repeat);
  for (const char* schema : {"aten::list.t(t[] l) -> t[]", "aten::copy.t(t[](a) self) -> t[]"}) {
    rearranges(pack, schema, [](Context&, const Args& items) { return items; });
  }
}

void add_list_changes(Pack& pack) {
  changes(pack, "aten::append.t(t[](a!) self, t(c -> *) el) -> t[](a!)", "weave::list_append(t[] self, t el) -> t[]",
          [](Context& cx, const Args& items, const Arg& added) { return extend(cx, items, Args{added}); });
  changes(pack, "aten::extend.t(t[](a!) self, t[] other) -> ()", "weave::list_extend(t[] self, t[] other) -> t[]",
          extend);
  changes(pack, "aten::add_.t(t[](a!) self, t[] b) -> t[]", "weave::list_add(t[] self, t[] b) -> t[]", extend);
  changes(pack, "aten::_set_item.t(t[](a!) l, int idx, t(b -> *) el) -> t[](a!)",
          "weave::list_set(t[] l, int idx, t el) -> t[]",
          [](Context&, const Arg& list, std::int64_t index, const Arg& value) {
            Args items = items_in(list);
            *place(items, index) = value;
            return items;
          });
  changes(pack, "aten::insert.t(t[](a!) self, int idx, t(b -> *) el) -> ()",
          "weave::list_insert(t[] self, int idx, t el) -> t[]",
          [](Context&, const Arg& list, std::int64_t index, const Arg& value) {
            Args items = items_in(list);
            items.insert(items.begin() + clamped(index, std::ssize(items), 0, std::ssize(items)), value);
            return items;
          });
  changes(pack, "aten::pop.t(t[](a!) self, int idx=-1) -> t(*)", "weave::list_pop(t[] self, int idx=-1) -> (t, t[])",
          [](Context&, const Arg& list, std::int64_t index) {
            Args items = items_in(list);
            const Arg taken = *place(items, index);
            items.erase(place(items, index));
            return Arg::tuple({taken, items});
          });
  changes(pack, "aten::reverse.t(t[](a!) self) -> ()", "weave::list_reverse(t[] self) -> t[]",
          [](Context&, const Arg& list) {
            const Args items = items_in(list);
            return Args(items.rbegin(), items.rend());
          });
  changes(pack, "aten::mul_.t(t[](a!) l, int n) -> t[](a!)", "weave::list_repeat(t[] l, int n) -> t[]", repeat);
  changes(pack, "aten::clear.t(t[](a!) self) -> ()", "weave::list_clear(t[] self) -> t[]",
          [](Context&, const Arg& list) { return length_of(list) > 0 ? Arg(Args{}) : list; });
  changes(pack, "aten::Delete.t(t[](a!) self, int idx) -> ()", "weave::list_delete(t[] self, int idx) -> t[]",
          [](Context&, const Arg& list, std::int64_t index) {
            Args items = items_in(list);
            items.erase(place(items, index));
            return items;
          });
  for (const std::string type : {"int", "float"}) {
    const std::string head = "." + type + "(" + type;
    changes(pack, "aten::sort" + head + "[](a!) self, bool reverse=False) -> ()",
            "weave::list_sort" + head + "[] self, bool reverse=False) -> t[]", sort);
    changes(pack, "aten::remove" + head + "[](a!) self, " + type + " el) -> ()",
            "weave::list_remove" + head + "[] self, " + type + " el) -> t[]", without_first);
  }
}

// Dicts, whose keys are fixed

Args::iterator entry(Args& items, const Arg& key) {
  if (key.kind() != OPW_STRING && key.kind() != OPW_INT) decline("needs a key that is known at export");
  auto found = items.begin();
  while (found != items.end() && !found->same_as(key)) found += 2;
  return found;
}

Arg with_entry(Context& /*cx*/, Args items, const Arg& key, const Arg& value) {
  if (const auto found = entry(items, key); found != items.end()) {
    found[1] = value;
  } else {
    items.insert(items.end(), {key, value});
  }
  return Arg::container(OPW_DICT, items);
}

Arg make_dict(Context& cx, const AllArguments& arguments) {
  Arg dict = Arg::container(OPW_DICT, {});
  for (std::size_t i = 0; i + 1 < arguments.items.size(); i += 2)
    dict = with_entry(cx, dict.as<Args>(), arguments.items[i], arguments.items[i + 1]);
  return dict;
}

Arg get(Context& /*cx*/, Args items, const Arg& key, const Arg& fallback) {
  const auto found = entry(items, key);
  return found != items.end() ? found[1] : fallback;
}

/// The value, and the dict without it.
Arg pop_entry(Context& /*cx*/, Args items, const Arg& key) {
  const auto found = entry(items, key);
  if (found == items.end()) decline("the dict lacks the key");
  Arg value = std::move(found[1]);
  items.erase(found, found + 2);
  return Arg::tuple({value, Arg::container(OPW_DICT, items)});
}

template <class Part>
Callback of_each_entry(Part part) {
  return [part](Context&, const Args& items) {
    Args parts;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) parts.push_back(part(items[i], items[i + 1]));
    return parts;
  };
}

void add_dicts(Pack& pack, const std::string& key) {
  const std::string self = key + "(Dict(" + key + ", t) self";
  const std::string keyed = self + ", " + key + " key";
  rearranges(pack, "aten::__getitem__.Dict_" + keyed + ") -> t(*)", [](Context&, Args items, const Arg& wanted) {
    if (entry(items, wanted) == items.end()) decline("the dict lacks the key");
    return entry(items, wanted)[1];
  });
  rearranges(pack, "aten::get." + keyed + ") -> t(*)?",
             [](Context& cx, const Args& items, const Arg& wanted) { return get(cx, items, wanted, {}); });
  rearranges(pack, "aten::get.default_" + keyed + ", t default_value) -> t(*)", get);
  rearranges(pack, "aten::__contains__." + key + "(Dict(" + key + ", t) dict, " + key + " key) -> bool",
             [](Context&, Args items, const Arg& wanted) { return entry(items, wanted) != items.end(); });
  rearranges(pack, "aten::len.Dict_" + self + ") -> int", [](Context&, const Args& items) { return items.size() / 2; });
  rearranges(pack, "aten::keys." + self + ") -> " + key + "[](*)",
             of_each_entry([](const Arg& name, const Arg&) { return name; }));
  rearranges(pack, "aten::values." + self + ") -> t[](*)",
             of_each_entry([](const Arg&, const Arg& value) { return value; }));
  rearranges(pack, "aten::items." + self + ") -> ((" + key + ", t)[])",
             of_each_entry([](const Arg& name, const Arg& value) { return Arg(Args{name, value}); }));
  changes(pack, "aten::_set_item." + key + "(Dict(" + key + ", t)(a!) l, " + key + "(b -> *) idx, t(c -> *) v) -> ()",
          "weave::dict_set." + key + "(Any l, " + key + " idx, t v) -> Any", with_entry);
  const std::string written = key + "(Dict(" + key + ", t)(a!) self";
  changes(pack, "aten::pop.Dict_" + written + ", " + key + " key) -> t(*)",
          "weave::dict_pop." + key + "(Any self, " + key + " key) -> (t, Any)", pop_entry);
  changes(pack, "aten::Delete.Dict_" + written + ", " + key + " key) -> ()",
          "weave::dict_delete." + key + "(Any self, " + key + " key) -> Any",
          [](Context& cx, const Args& items, const Arg& unwanted) { return pop_entry(cx, items, unwanted)[1]; });
  changes(pack, "aten::clear." + written + ") -> ()", "weave::dict_clear." + key + "(Any self) -> Any",
          [](Context&, const Args&) { return Arg::container(OPW_DICT, {}); });
  changes(pack, "aten::update." + written + ", Dict(" + key + ", t)(a!) to_add) -> ()",
          "weave::dict_update." + key + "(Any self, Any to_add) -> Any",
          [](Context& cx, const Args& items, const Arg& more) { return make_dict(cx, {extend(cx, items, more)}); });
}

// Lengths and indices that are known only at run time

Arg item_at(Context& cx, const Arg& list, SymInt index) {
  if (list.is_container() && list.size() > 0 &&
      std::ranges::all_of(items_in(list), [](const Arg& one) { return one.is_literal() || one.kind() == OPW_SIZE; })) {
    const Value numbers = cx.tensor(list, list[0].kind() == OPW_FLOAT ? f64 : undefined);
    return number_in(cx,
                     cx.op("Gather", {numbers, weave::wrap_indices(cx, cx.tensor(index), list.size())}, {{"axis", 0}}));
  }
  return cx.op("SequenceAt", {to_sequence(cx, list), cx.tensor(index)});
}

Arg sequence_of(const Arg& list) {
  if (list.kind() != OPW_SEQUENCE) decline("is for a list whose length is known only at run time");
  return list;
}

Arg insert_at(Context& cx, const Arg& sequence, Value added, const Arg& index) {
  if (added.dtype() != sequence.type().dtype)
    decline("a list whose length is known only at run time must hold tensors of one dtype");
  return cx.ops("SequenceInsert", 1, {sequence, added, index}).front();
}

Arg extend_sequence(Context& cx, const Arg& list, const Arg& more) {
  Arg sequence = sequence_of(list);
  for (const Arg& added : items_in(more)) sequence = insert_at(cx, sequence, added.as<Value>(), {});
  return sequence;
}

SymInt length(Context& cx, const Arg& list) { return max(cx.to_size(cx.op("SequenceLength", {sequence_of(list)})), 0); }

void add_sequences(Pack& pack) {
  pack.op("weave::sequence(Tensor[] items, ScalarType dtype) -> Tensor[]").rule(since(9), to_sequence);
  pack.rule("aten::__getitem__.t", since(9), item_at);
  pack.rule("aten::len.t", since(9), length);
  pack.rule("weave::list_append", since(9),
            [](Context& cx, const Arg& list, Value added) { return insert_at(cx, sequence_of(list), added, {}); });
  for (const char* op : {"weave::list_extend", "weave::list_add"}) pack.rule(op, since(9), extend_sequence);
  pack.rule("weave::list_set", since(9), [](Context& cx, const Arg& list, SymInt index, Value value) {
    const Arg sequence = to_sequence(cx, list);
    const Value at = weave::wrap_indices(cx, cx.tensor(index), length(cx, sequence));
    return insert_at(cx, cx.ops("SequenceErase", 1, {sequence, at}).front(), value, at);
  });
  const auto without = [](Context& cx, const Arg& list, SymInt index) {
    const Arg sequence = to_sequence(cx, list);
    return cx.ops("SequenceErase", 1, {sequence, weave::wrap_indices(cx, cx.tensor(index), length(cx, sequence))})
        .front();
  };
  pack.rule("weave::list_delete", since(9), without);
  pack.rule("weave::list_pop", since(9), [without](Context& cx, const Arg& list, SymInt index) {
    return Arg::tuple({item_at(cx, sequence_of(list), index), without(cx, list, index)});
  });
  pack.rule("weave::list_insert", since(9), [](Context& cx, const Arg& list, SymInt index, Value value) {
    const Arg sequence = to_sequence(cx, list, value.dtype());
    const SymInt place = Span(length(cx, sequence), index, weave::to_end, 1).first;
    return insert_at(cx, sequence, value, cx.tensor(place, i64));
  });
  for (const auto& [op, new_axis] : {std::pair{"aten::cat", 0}, {"aten::stack", 1}}) {
    pack.rule(op, since(9), [new_axis = new_axis](Context& cx, const Arg& list, std::int64_t dim) {
      return cx.op("ConcatFromSequence", {sequence_of(list)}, {{"axis", dim}, {"new_axis", new_axis}});
    });
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_fixed_lists(pack);
  add_list_changes(pack);
  rearranges(pack, "prim::DictConstruct(...) -> Any", make_dict);
  rearranges(pack, "aten::dict() -> Dict(str, Tensor)", make_dict);
  for (const char* key : {"str", "int"}) add_dicts(pack, key);
  add_sequences(pack);
}

}  // namespace opweave::opset9::lists_rules
