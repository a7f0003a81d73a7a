// TorchScript's branches, loops and exceptions, and its calls back into Python.
#include "plugins/common/moving.hpp"
#include "plugins/common/subgraphs.hpp"
#include "sequences.hpp"

namespace opweave::opset9::control_flow_rules {
namespace {

using namespace common;

Arg if_else(Context& cx, const Arg& condition, const Arg& if_true, const Arg& if_false) {
  return Arg::tuple(branch(cx, condition, if_true, if_false, {}));
}

class ScriptLoop {
 public:
  ScriptLoop(Context& cx, const Args& arguments)
      : cx_(cx),
        // A while loop has the largest count there is.
        count_(arguments[0].same_as(weave::to_end) ? Arg() : arguments[0]),
        start_(arguments[1]),
        body_(arguments[2]),
        initial_(arguments.begin() + 3, arguments.end()) {
    const Arg inputs = cx.about(OPW_ABOUT_BLOCK, body_)[0];
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      const Type& type = types_.emplace_back(inputs[i + 1].type());
      if (type.dtype == undefined) decline("a variable changes its type from one iteration to the next");
    }
  }

  Args carrying_lists() {
    Args initial = initial_;
    for (std::size_t i = 0; i < initial.size(); ++i) {
      if (is_list(i)) initial[i] = to_sequence(cx_, initial[i], types_[i].dtype);
    }
    const auto body = [&](Value iteration, const Args& carried) {
      const Args outputs = lower_body(iteration, carried);
      return Iteration{outputs.front(), {outputs.begin() + 1, outputs.end()}, {}};
    };
    return loop(cx_, count_, start_, initial, body, types_);
  }

  /// Before opset 13 a Loop carries no sequence, but it can stack one tensor from each iteration.
  Args stacking_lists() {
    Args initial;
    std::vector<Type> types;
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      if (is_list(i)) continue;
      initial.push_back(initial_[i]);
      types.push_back(types_[i]);
    }
    const Args results = loop(
        cx_, count_, start_, initial,
        [&](Value iteration, const Args& carried) { return stacking_iteration(iteration, carried); }, types);
    Args ordered;
    auto carried = results.begin();
    auto stacked = carried + std::ssize(initial);
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      if (!is_list(i)) {
        ordered.push_back(*carried++);
        continue;
      }
      Arg list = cx_.ops("SplitToSequence", 1, {*stacked++}, {{"axis", 0}, {"keepdims", 0}}).front();
      for (std::size_t at = 0; at < initial_[i].size(); ++at)
        list = cx_.ops("SequenceInsert", 1, {list, initial_[i][at], cx_.tensor(at)}).front();
      ordered.push_back(list);
    }
    return ordered;
  }

  [[nodiscard]] bool has_lists() const { return std::ranges::count(types_, OPW_SEQUENCE, &Type::kind) > 0; }

 private:
  [[nodiscard]] bool is_list(std::size_t index) const { return types_[index].kind == OPW_SEQUENCE; }

  Args lower_body(Value iteration, const Args& carried) {
    return cx_.lower(body_, joined({max(cx_.to_size(iteration), 0)}, carried));
  }

  Iteration stacking_iteration(Value iteration, const Args& carried) {
    Args operands;
    auto next = carried.begin();
    for (std::size_t i = 0; i < types_.size(); ++i) operands.push_back(is_list(i) ? Arg(Args{earlier_items}) : *next++);
    const Args outputs = lower_body(iteration, operands);
    Iteration result{outputs.front(), {}, {}};
    for (std::size_t i = 0; i < types_.size(); ++i) {
      const Arg& output = outputs[i + 1];
      if (!is_list(i)) {
        result.carried.push_back(output);
        continue;
      }
      const bool one_shape = types_[i].shape && std::ranges::none_of(*types_[i].shape, &Arg::is_none);
      if (!one_shape || !output.is_container() || output.size() != 2 || !output[0].same_as(earlier_items)) {
        decline("before opset 13 a loop may only append to a list, one tensor of the same shape in each iteration");
      }
      result.stacked.push_back(output[1]);
    }
    return result;
  }

  Context& cx_;
  Arg count_;
  Arg start_;
  Arg body_;
  Args initial_;
  std::vector<Type> types_;
};

Arg script_loop(Context& cx, const AllArguments& arguments) {
  ScriptLoop script(cx, arguments.items);
  if (!script.has_lists()) return Arg::tuple(script.carrying_lists());
  return Arg::tuple(cx.either([&] { return script.carrying_lists(); }, [&] { return script.stacking_lists(); }));
}

/// torch.nn checks its arguments as an operator does, so the model gets no check for that.
Arg skip_argument_checks(Context& cx, const AllArguments& /*arguments*/) {
  const auto function = cx.metadata("function").value_or<std::string_view>("");
  if (!function.starts_with("__torch__.torch.nn.") && !function.starts_with("__torch__.torch.ao."))
    decline("it is the user's");
  return Arg::tuple({});
}

void raise_if(Context& cx, const Scalar& condition, bool value, const Arg& text) {
  constexpr std::size_t longest = 200;
  const auto message = (text.is_none() ? cx.metadata("message") : text).value_or<std::string>("");
  const Scalar holds = value ? cx.call<Scalar>("torch::sym_not", {condition}) : condition;
  const bool quotable = !message.empty() && message.size() <= longest;
  cx.require(holds, quotable ? "the program does not raise \"" + message + "\"" : "the program raises no exception");
}

/// An attribute that is no tensor and no number cannot pass from one run of the model to the next.
void keep_attribute(Context& /*cx*/, const std::string& name, const Arg& saved, const Arg& last) {
  if (!saved.same_as(last))
    decline("the program changes the attribute '" + name +
            "' for its next call, and only an attribute that was saved as a tensor or a number can be state");
}

/// `x` has more axes than the empty vector that it may stand for. Only these readers cannot tell the two apart.
void require_filled(Context& cx, const Arg& x, std::string_view reader, const Args& arguments) {
  const bool along_first = arguments.size() == 2 && arguments[1].is(0);
  const Sizes shape = shape_of(x);
  if (reader == "aten::len.Tensor" || reader == "aten::numel" || (reader == "aten::size.int" && along_first)) return;
  if (reader == "aten::cat" && along_first && all_known(part(shape, 1))) return;
  cx.require(Arg::tuple({">", shape.front(), 0}), "a tensor that starts as an empty vector is filled before its use");
}

Arg python_op(Context& cx, const AllArguments& arguments) {
  if (arguments.items.empty()) decline("needs the function's name as its first argument");
  const auto name = arguments.items.front().as<std::string>();
  const std::string op = "python::" + name;
  if (!cx.about(OPW_ABOUT_HAS_RULE, op).as<bool>()) {
    decline("there is no rule for the Python function '" + name + "'; add one for the operator " + op);
  }
  return cx.call<Arg>(op.c_str(), Args(arguments.items.begin() + 1, arguments.items.end()));
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("prim::If(Any condition, Any if_true, Any if_false) -> ...")
      .inlines(role("branches"))
      .rule(since(9), if_else);
  pack.op("prim::Loop(Any count, Any condition, Any body, ...) -> ...")
      .inlines(role("loops"))
      .rule(since(9), script_loop);
  const auto nothing = [](Context&, const AllArguments&) {};
  pack.op("prim::RaiseException(str msg, str? cls=None) -> ()").inlines(role("raises")).rule(since(9), nothing);
  pack.op("weave::raise_if(Any condition, bool value, str? text) -> ()")
      .infer(skip_argument_checks)
      .rule(since(9), raise_if);
  pack.op("weave::require_filled(Any self, str reader, Any arguments) -> ()").rule(since(9), require_filled);
  pack.op("weave::keep_attribute(str name, Any saved, Any last) -> ()").rule(since(9), keep_attribute);
  pack.op("aten::warn(str message, int stacklevel=2) -> ()").rule(since(9), nothing);
  pack.op("prim::Print(...) -> ()").rule(since(9), nothing);
  pack.op("prim::PythonOp(...) -> ...").rule(since(9), python_op);
}

}  // namespace opweave::opset9::control_flow_rules
