// How PyTorch names the forms of an operator that write: each follows from its functional one.
#include <algorithm>
#include <array>
#include <opweave/pack.hpp>

namespace opweave::opset9::mutation_rules {
namespace {

/// `out=` overloads are called out, or after the results that they receive.
bool is_out_overload(std::string_view overload) {
  constexpr auto others =
      std::to_array<std::string_view>({"values", "values_stable", "dim_values", "dim_max", "dim_min"});
  return overload == "out" || overload.ends_with("_out") || overload.starts_with("out_") || overload == "output" ||
         std::ranges::find(others, overload) != others.end();
}

Arg functional_form(Context& cx) {
  const std::string_view op = cx.op_name();
  const std::size_t dot = std::min(op.find('.'), op.size());
  std::string name(op.substr(0, dot));
  std::string overload(op.substr(dot));
  const Arg arguments = cx.about(OPW_ABOUT_ARGUMENTS);
  const std::size_t given = arguments.size() / 2;
  if (given == 0) return {};

  Args written;
  Args typed;
  if (const std::size_t augmented = name.find("::__i"); augmented != std::string::npos && name.ends_with("__")) {
    if (!name.ends_with("and__") && !name.ends_with("or__") && !name.ends_with("shift__")) return {};
    name.erase(augmented + 4, 1);  // __iand__ is __and__
    written = {arguments[0]};
  } else if (name.ends_with('_') && !name.ends_with("__")) {
    name.pop_back();
    written = {arguments[0]};
  } else if (const std::size_t results = cx.about(OPW_ABOUT_RESULTS).size();
             !overload.empty() && is_out_overload(overload.substr(1)) && results > 0 && results < given + 1) {
    overload.resize(overload.ends_with("_out") ? overload.size() - 4 : 0);
    for (std::size_t i = given - results; i < given; ++i) written.push_back(arguments[2 * i]);
    // The dtype of `out` stands for a dtype that is left out. These three have no such parameter, and still follow it.
    const bool widens = name == "aten::std" || name == "aten::var" || name == "aten::logsumexp";
    typed = {widens ? "self" : "dtype"};
  } else {
    return {};
  }
  return Arg::tuple({name + overload, written, typed});
}

}  // namespace

void add_to(Pack& pack) { Operator(pack, "aten::").twin(functional_form); }

}  // namespace opweave::opset9::mutation_rules
