// Batch and instance normalization: the two that keep running statistics.
#include "opset9/formulas/moments.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::batch_norm_rules {
namespace {

using namespace common;

// The arguments that all forms have, in this order.
struct Norm {
  Value x;
  Parameter weight;
  Parameter bias;
  Parameter running_mean;
  Parameter running_variance;
  bool training;
  double momentum;
  double eps;

  explicit Norm(const Args& args)
      : x(args[0].as<Value>()),
        weight(args[1].as<Parameter>()),
        bias(args[2].as<Parameter>()),
        running_mean(args[3].as<Parameter>()),
        running_variance(args[4].as<Parameter>()),
        training(args[5].as<bool>()),
        momentum(args[6].as<double>()),
        eps(args[7].as<double>()) {}
};

struct Normalized {
  Value y;
  Value mean;  ///< of this batch; empty outside training
  Value reciprocal_deviation;
  Parameter running_mean;
  Parameter running_variance;
};

Normalized by_running_statistics(Context& cx, const Norm& norm) {
  if (!norm.running_mean || !norm.running_variance) decline("needs running statistics outside training");
  const DType dtype = parameter_dtype(norm.x, {norm.weight, norm.bias, norm.running_mean, norm.running_variance});
  const Sizes channels = norm.running_mean->shape();
  const Value y = cx.op(
      "BatchNormalization",
      {cx.cast(norm.x, dtype), or_full(cx, norm.weight, channels, 1, dtype), or_full(cx, norm.bias, channels, 0, dtype),
       cx.cast(*norm.running_mean, dtype), cx.cast(*norm.running_variance, dtype)},
      {{"epsilon", norm.eps}});
  const Value empty = weave::full(cx, {0}, 0, norm.x.dtype());
  return {cx.cast(y, norm.x.dtype()), empty, empty, norm.running_mean, norm.running_variance};
}

// Moves the running statistics towards `moments`, which were taken over `axes`, averaged over the samples.
void update_statistics(Context& cx, const Norm& norm, const Moments& moments, const Ints& axes, Normalized& result) {
  if (!norm.running_mean && !norm.running_variance) return;
  cx.warn("a normalization is in training mode, so it uses each batch's own statistics; call eval() before saving");
  const auto moved = [&](Parameter running, Value statistic) -> Parameter {
    if (!running) return {};
    const Value target = weave::reshape(cx, mean_over(cx, statistic, {0}), {norm.x.size(1)});
    return cx.cast(cx.cast(*running, target.dtype()) * (1 - norm.momentum) + target * norm.momentum, running->dtype());
  };
  const SymInt count = reduced_count(norm.x, axes);
  result.running_mean = moved(norm.running_mean, moments.mean);
  result.running_variance = moved(norm.running_variance, moments.variance * count / (count - 1));
}

Normalized batch_norm(Context& cx, const Args& args) {
  const Norm norm(args);
  if (!norm.training) return by_running_statistics(cx, norm);
  const Ints axes = joined({0}, count_up(2, norm.x.rank()));
  const Moments moments(cx, norm.x, axes);
  const auto saved = [&](Value statistic) { return cx.cast(weave::squeeze(cx, statistic, axes), norm.x.dtype()); };
  Normalized result{cx.cast(scale_channels(cx, moments.normalized(norm.eps), norm.weight, norm.bias), norm.x.dtype()),
                    saved(moments.mean), saved(1 / moments.deviation(norm.eps))};
  update_statistics(cx, norm, moments, axes, result);
  return result;
}

Normalized instance_norm(Context& cx, const Args& args) {
  const Norm norm(args);
  if (!norm.training) return by_running_statistics(cx, norm);
  Normalized result{normalize_instances(cx, norm.x, norm.weight, norm.bias, norm.eps)};
  const Ints axes = count_up(2, norm.x.rank());
  update_statistics(cx, norm, Moments(cx, norm.x, axes), axes, result);
  return result;
}

// How one of PyTorch's many forms differs from the plainest.
struct Differences {
  Args left_out;         ///< the arguments just before `momentum` that its name implies
  int results = 1;       ///< how many of: y, mean, reciprocal deviation, cuDNN's reserve
  bool updates = false;  ///< the new running statistics follow
};

Callback rule_for(Normalized (*normalize)(Context&, const Args&), const Differences& form) {
  return [=](Context& cx, AllArguments arguments) {
    Args& args = arguments.items;
    args.insert(args.end() - 2, form.left_out.begin(), form.left_out.end());
    const Normalized all = normalize(cx, args);
    Args results{all.y, all.mean, all.reciprocal_deviation, weave::full(cx, {0}, 0, u8)};
    results.resize(form.results);
    if (form.updates) results.insert(results.end(), {Arg(all.running_mean), Arg(all.running_variance)});
    return results.size() == 1 ? results.front() : Arg::tuple(results);
  };
}

Arg writes_statistics(const char* functional) { return Arg::tuple({functional, Args{"running_mean", "running_var"}}); }

// Most schemas do not show that training writes to the running statistics.
Callback variant_in_training(const char* functional) {
  return [functional](Context&, const AllArguments& arguments) {
    const Args& args = arguments.items;
    if (!args[5].as<bool>() || (args[3].is_none() && args[4].is_none())) return Arg();
    if (args[3].is_none() || args[4].is_none()) decline("needs both running statistics, or neither");
    return writes_statistics(functional);
  };
}

}  // namespace

void add_to(Pack& pack) {
  const std::string start = "(Tensor input, Tensor? weight, Tensor? bias, ";
  const std::string optional = start + "Tensor? running_mean, Tensor? running_var, ";
  const std::string read = start + "Tensor running_mean, Tensor running_var, ";
  const std::string written = start + "Tensor(a!) running_mean, Tensor(b!) running_var, ";
  const std::string numbers = "float momentum, float eps";
  const std::string training = "bool training, " + numbers;
  const std::string three = ") -> (Tensor, Tensor, Tensor";
  const std::string updates = ", Tensor running_mean_out, Tensor running_var_out)";

  const std::string batch = optional + training + ", bool cudnn_enabled";
  pack.op("aten::batch_norm" + batch + ") -> Tensor")
      .twin(variant_in_training("weave::batch_norm_functional"))
      .rule(since(9), rule_for(batch_norm, {}));
  pack.op("weave::batch_norm_functional" + batch + three + ")").rule(since(9), rule_for(batch_norm, {.updates = true}));

  const std::string instance = optional + "bool use_input_stats, " + numbers + ", bool cudnn_enabled";
  pack.op("aten::instance_norm" + instance + ") -> Tensor")
      .twin(variant_in_training("weave::instance_norm_functional"))
      .rule(since(9), rule_for(instance_norm, {}));
  pack.op("weave::instance_norm_functional" + instance + three + ")")
      .rule(since(9), rule_for(instance_norm, {.updates = true}));

  pack.op("aten::native_batch_norm" + optional + training + three + ")")
      .twin(variant_in_training("aten::_native_batch_norm_legit_functional"))
      .rule(since(9), rule_for(batch_norm, {.results = 3}));
  pack.op("aten::_native_batch_norm_legit" + written + training + three + ")")
      .twin(variant_in_training("aten::_native_batch_norm_legit_functional"))
      .rule(since(9), rule_for(batch_norm, {.results = 3}));
  pack.op("aten::_native_batch_norm_legit_functional" + read + training + three + updates)
      .rule(since(9), rule_for(batch_norm, {.results = 3, .updates = true}));
  pack.op("aten::_native_batch_norm_legit_no_training" + read + numbers + three + ")")
      .rule(since(9), rule_for(batch_norm, {.left_out = {false}, .results = 3}));
  pack.op("aten::_native_batch_norm_legit.no_stats" + start + training + three + ")")
      .rule(since(9),
            [](Context& cx, Value x, Parameter weight, Parameter bias, bool train, double momentum, double eps) {
              return cx.call<Arg>("aten::native_batch_norm", {x, weight, bias, Arg(), Arg(), train, momentum, eps});
            });

  pack.op("aten::_batch_norm_no_update" + optional + numbers + three + ", Tensor)")
      .rule(since(9), rule_for(batch_norm, {.left_out = {false}, .results = 4}));
  pack.op("aten::_batch_norm_with_update" + written + numbers + three + ", Tensor)")
      .twin(
          [](Context&, const AllArguments&) { return writes_statistics("aten::_batch_norm_with_update_functional"); });
  pack.op("aten::_batch_norm_with_update_functional" + read + numbers + three + ", Tensor" + updates)
      .rule(since(9), rule_for(batch_norm, {.left_out = {true}, .results = 4, .updates = true}));
}

}  // namespace opweave::opset9::batch_norm_rules
