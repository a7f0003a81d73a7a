// The operators that apply another to each tensor of a list, as optimizers and gradient clipping use them.
#include <functional>
#include <opweave/pack.hpp>

namespace opweave::opset9::foreach_rules {
namespace {

using Apply = std::function<Arg(Context&, const Args&)>;

/// Each argument that is a list gives one item to each call.
void declare(Pack& pack, const std::string& head, const Apply& apply, const std::string& result = "") {
  pack.op(head + " -> Tensor[]" + result).rule(since(9), [apply](Context& cx, const AllArguments& arguments) {
    Args results;
    const std::size_t count = std::ranges::find_if(arguments.items, &Arg::is_container)->size();
    for (std::size_t i = 0; i < count; ++i) {
      Args own;
      for (const Arg& argument : arguments.items) own.push_back(argument.is_container() ? argument[i] : argument);
      results.push_back(apply(cx, own));
    }
    return results;
  });
}

Apply calling(const std::string& op) {
  return [op](Context& cx, const Args& arguments) { return cx.call<Arg>(op.c_str(), arguments); };
}

using Pairs = std::initializer_list<std::pair<std::string, std::string>>;

void add_functions(Pack& pack) {
  // clang-format off
  const Pairs functions{
      {"aten::_foreach_abs", "aten::abs"}, {"aten::_foreach_acos", "aten::acos"}, {"aten::_foreach_asin", "aten::asin"},
      {"aten::_foreach_atan", "aten::atan"}, {"aten::_foreach_ceil", "aten::ceil"}, {"aten::_foreach_cos", "aten::cos"},
      {"aten::_foreach_cosh", "aten::cosh"}, {"aten::_foreach_erf", "aten::erf"}, {"aten::_foreach_erfc", "aten::erfc"},
      {"aten::_foreach_exp", "aten::exp"}, {"aten::_foreach_expm1", "aten::expm1"},
      {"aten::_foreach_floor", "aten::floor"}, {"aten::_foreach_frac", "aten::frac"},
      {"aten::_foreach_lgamma", "aten::lgamma"}, {"aten::_foreach_log", "aten::log"},
      {"aten::_foreach_log10", "aten::log10"}, {"aten::_foreach_log1p", "aten::log1p"},
      {"aten::_foreach_log2", "aten::log2"}, {"aten::_foreach_max", "aten::max"}, {"aten::_foreach_neg", "aten::neg"},
      {"aten::_foreach_reciprocal", "aten::reciprocal"}, {"aten::_foreach_round", "aten::round"},
      {"aten::_foreach_rsqrt", "aten::rsqrt"}, {"aten::_foreach_sigmoid", "aten::sigmoid"},
      {"aten::_foreach_sign", "aten::sign"}, {"aten::_foreach_sin", "aten::sin"}, {"aten::_foreach_sinh", "aten::sinh"},
      {"aten::_foreach_sqrt", "aten::sqrt"}, {"aten::_foreach_tan", "aten::tan"}, {"aten::_foreach_tanh", "aten::tanh"},
      {"aten::_foreach_trunc", "aten::trunc"}};
  // clang-format on
  for (const auto& [name, op] : functions) declare(pack, name + "(Tensor[] self)", calling(op));
  declare(pack, "aten::_foreach_zero(Tensor[] self)", calling("aten::zeros_like"), " self_out");
  declare(pack, "aten::_foreach_clone(Tensor[] self, *, MemoryFormat? memory_format=None)", calling("aten::clone"));
  declare(pack, "aten::_foreach_copy(Tensor[] self, Tensor[] src, bool non_blocking=False)", calling("aten::copy"),
          " self_out");
  for (const auto& [name, op] :
       Pairs{{"aten::_foreach_norm", "aten::linalg_vector_norm"}, {"aten::_foreach_powsum", "aten::linalg__powsum"}}) {
    declare(pack, name + ".Scalar(Tensor[] self, Scalar ord=2, ScalarType? dtype=None)",
            [reduction = op](Context& cx, const Args& args) {
              return cx.call<Arg>(reduction.c_str(), {args[0], args[1]}, {{"dtype", args[2]}});
            });
  }
}

/// The overloads whose second operand is a number, a list of them, or a list of tensors.
void add_binary(Pack& pack, const std::string& name, const std::string& of_number, const std::string& of_tensor,
                const std::string& rest = "") {
  declare(pack, name + ".Scalar(Tensor[] self, Scalar scalar)", calling(of_number));
  declare(pack, name + ".ScalarList(Tensor[] self, Scalar[] scalars)", calling(of_number));
  declare(pack, name + ".List(Tensor[] self, Tensor[] other" + rest + ")", calling(of_tensor));
}

void add_operators(Pack& pack) {
  const std::string alpha = ", *, Scalar alpha=1";
  add_binary(pack, "aten::_foreach_add", "aten::add.Scalar", "aten::add.Tensor", alpha);
  add_binary(pack, "aten::_foreach_sub", "aten::sub.Scalar", "aten::sub.Tensor", alpha);
  add_binary(pack, "aten::_foreach_mul", "aten::mul.Scalar", "aten::mul.Tensor");
  add_binary(pack, "aten::_foreach_div", "aten::div.Scalar", "aten::div.Tensor");
  for (const char* name : {"aten::_foreach_clamp_min", "aten::_foreach_maximum"})
    add_binary(pack, name, "aten::clamp_min", "aten::maximum");
  for (const char* name : {"aten::_foreach_clamp_max", "aten::_foreach_minimum"})
    add_binary(pack, name, "aten::clamp_max", "aten::minimum");
  const Pairs others{
      {"aten::_foreach_add.Tensor(Tensor[] self, Tensor other" + alpha + ")", "aten::add.Tensor"},
      {"aten::_foreach_mul.Tensor(Tensor[] self, Tensor other)", "aten::mul.Tensor"},
      {"aten::_foreach_div.Tensor(Tensor[] self, Tensor other)", "aten::div.Tensor"},
      {"aten::_foreach_pow.List(Tensor[] self, Tensor[] exponent)", "aten::pow.Tensor_Tensor"},
      {"aten::_foreach_pow.Scalar(Tensor[] self, Scalar exponent)", "aten::pow.Tensor_Scalar"},
      {"aten::_foreach_pow.ScalarList(Tensor[] self, Scalar[] exponent)", "aten::pow.Tensor_Scalar"},
      {"aten::_foreach_pow.ScalarAndTensor(Scalar self, Tensor[] exponent)", "aten::pow.Scalar"},
      {"aten::_foreach_lerp.List(Tensor[] self, Tensor[] tensors1, Tensor[] weights)", "aten::lerp.Tensor"},
      {"aten::_foreach_lerp.Scalar(Tensor[] self, Tensor[] tensors1, Scalar weight)", "aten::lerp.Scalar"},
      {"aten::_foreach_lerp.ScalarList(Tensor[] self, Tensor[] tensors1, Scalar[] weight)", "aten::lerp.Scalar"}};
  for (const auto& [head, op] : others) declare(pack, head, calling(op));
  for (const auto& [name, op] :
       Pairs{{"aten::_foreach_addcmul", "aten::addcmul"}, {"aten::_foreach_addcdiv", "aten::addcdiv"}}) {
    const std::string lists = "(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, ";
    declare(pack, name + ".Scalar" + lists + "Scalar value=1)", calling(op));
    declare(pack, name + ".ScalarList" + lists + "Scalar[] scalars)", calling(op));
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_functions(pack);
  add_operators(pack);
}

}  // namespace opweave::opset9::foreach_rules
