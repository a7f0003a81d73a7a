// The wrapper's first argument is the operator. A written parameter NAME is left out, and described by arguments whose
// names begin with _NAME_: which of `_all_bases` it lies in, and how it is cut from that. A list has _NAME_length, and
// such arguments for each NAME_0, NAME_1... The wrapper returns the operator's results, and then the bases' new values.
#include "auto_functionalized.hpp"

#include <set>

#include "plugins/common/zip/limits.hpp"

namespace opweave::pt2 {
namespace {

class Unwrapper {
 public:
  Unwrapper(Reader& reader, const Operation& wrapper) : reader_(reader), wrapper_(wrapper) {}

  void run() {
    const Arg bases = take("_all_bases");
    if (!bases.is_container() || bases.size() > wrapper_.results.size() ||
        wrapper_.arguments.front().value.kind() != OPW_STRING) {
      common::damaged("a call of auto_functionalized_v2 lacks its operator or its bases");
    }
    const auto first_copy = wrapper_.results.end() - static_cast<std::ptrdiff_t>(bases.size());
    for (std::size_t i = 0; i < bases.size(); ++i) {
      const Arg& given = first_copy[static_cast<std::ptrdiff_t>(i)];
      copies_.push_back(given.is_none() ? reader_.value(wrapper_.name, bases[i].type()) : given);
      add("aten::clone", {{"self", bases[i]}}, {copies_.back()});
    }
    Attributes arguments;
    for (const std::string_view suffix : {"_length", "_base_index"}) {
      for (const auto& [key, value] : wrapper_.arguments) {
        if (!key.starts_with('_') || !key.ends_with(suffix) || key.size() <= suffix.size() || taken_.contains(key))
          continue;
        const std::string_view name = key.substr(1, key.size() - 1 - suffix.size());
        arguments.push_back({name, suffix == "_length" ? list(std::string(name)) : view(std::string(name))});
      }
    }
    for (const Named& argument : wrapper_.arguments) {
      if (!argument.name.empty() && !taken_.contains(argument.name)) arguments.push_back(argument);
    }
    Args own(wrapper_.results.begin(), first_copy);
    if (own.size() == 1 && own.front().is_none()) own.clear();
    add(wrapper_.arguments.front().value.as<std::string>(), arguments, own);
  }

 private:
  /// An argument of the wrapper itself, or none.
  Arg take(const std::string& name) {
    const auto found = std::ranges::find(wrapper_.arguments, name, &Named::name);
    if (found == wrapper_.arguments.end()) return {};
    taken_.insert(found->name);
    return found->value;
  }

  void add(const std::string& op, const Attributes& arguments, const Args& results) {
    reader_.node({op, wrapper_.name, arguments, results, wrapper_.metadata});
  }

  Arg list(const std::string& name) {
    const Arg length = take("_" + name + "_length");
    if (length.is_none()) return {};
    if (length.kind() != OPW_INT || length.as<std::size_t>() > wrapper_.arguments.size())
      common::damaged("a call of auto_functionalized_v2 has a list with a wrong length");
    Args views;
    while (views.size() < length.as<std::size_t>()) views.push_back(view(name + "_" + std::to_string(views.size())));
    return views;
  }

  Arg view(const std::string& name) {
    const auto part = [&](const char* key) { return take("_" + name + key); };
    const Arg index = part("_base_index");
    if (index.is_none()) return {};
    if (index.kind() != OPW_INT || index.as<std::size_t>() >= copies_.size())
      common::damaged("a call of auto_functionalized_v2 names a base that it lacks");
    const Arg& base = copies_[index.as<std::size_t>()];
    const Arg dim = part("_slice_dim");
    const Arg size = part("_size");
    std::ignore = part("_alias");
    if (dim.is_none() && size.is_none()) return base;
    Arg result = reader_.value(wrapper_.name, {OPW_TENSOR, base.type().dtype});
    if (size.is_none()) {
      add("aten::slice.Tensor",
          {{"self", base}, {"dim", dim}, {"start", part("_slice_start")}, {"end", part("_slice_end")}}, {result});
    } else {
      add("aten::as_strided",
          {{"self", base}, {"size", size}, {"stride", part("_stride")}, {"storage_offset", part("_storage_offset")}},
          {result});
    }
    return result;
  }

  Reader& reader_;
  const Operation& wrapper_;
  Args copies_;
  std::set<std::string_view> taken_;
};

}  // namespace

void add_unwrapped(Reader& reader, const Operation& wrapper) { Unwrapper(reader, wrapper).run(); }

}  // namespace opweave::pt2
