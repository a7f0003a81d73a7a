// Random numbers. They have PyTorch's distributions, but come from the runtime's generator.
#include <algorithm>

#include "plugins/common/iteration.hpp"
#include "plugins/common/moving.hpp"
#include "plugins/common/random_draws.hpp"

namespace opweave::opset9::random_rules {
namespace {

using namespace common;

// Distributions

/// 16-bit floats are rounded down, since rounding to the nearest could reach 1.
Value rand(Context& cx, const Sizes& shape, DType dtype) {
  const Value drawn = draw_uniform(cx, shape, dtype);
  if (drawn.dtype() == dtype) return drawn;
  const double steps = std::ldexp(1.0, format_of(dtype).digits);
  return cast(floor(drawn * steps) / steps, dtype);
}

Value randn(Context& cx, const Sizes& shape, DType dtype) {
  return cast(draw(cx, "RandomNormal", shape, dtype), dtype);
}

/// With mean 1. It is never 0, so that it can be a divisor.
Value draw_exponential(Context& cx, const Sizes& shape, DType dtype) {
  const Value drawn = draw_uniform(cx, shape, dtype);
  return maximum(-log(1 - drawn), format_of(drawn.dtype()).epsilon() / 4);
}

/// From `low` up to, but without, `high`.
Value randint(Context& cx, SymInt low, SymInt high, const Sizes& shape, DType dtype) {
  const SymInt count = high - low;
  const auto below = [&](const Arg& bound) { return cast(floor(draw_uniform(cx, shape, f64) * bound), i64); };
  // One float64 has too few digits for the widest ranges, so the last ones come from a second.
  constexpr std::int64_t block = 1 << 24;
  if (count.lowest() < block * block) return cast(below(count) + low, dtype);
  const Value wide = below(cx.tensor(count, f64) / block) * block + below(block);
  return cast(cx.op("Mod", {wide, count}, {{"fmod", 0}}) + low, dtype);
}

/// Without an end, up to the largest whole number that the dtype holds exactly.
Value random(Context& cx, Value x, SymInt from, std::optional<SymInt> to) {
  const DType dtype = x.dtype();
  int bits = bits_of(dtype) - (is_unsigned(dtype) ? 0 : 1);
  if (!is_integer(dtype)) bits = dtype == boolean ? 1 : format_of(dtype).digits;
  const std::int64_t end = bits >= 63 ? weave::to_end : (std::int64_t{1} << bits) + (is_floating(dtype) ? 1 : 0);
  return randint(cx, from, to.value_or(end), x.shape(), dtype);
}

/// Sorts random keys: in float64 if the target can, where ties are rarer.
Value randperm(Context& cx, SymInt n, std::optional<DType> dtype) {
  const auto order = [&](DType keys) { return weave::top_k(cx, draw_uniform(cx, {n}, keys), n, 0).second; };
  return cast(cx.either([&] { return order(f64); }, [&] { return order(f32); }), dtype.value_or(i64));
}

Value uniform(Context& cx, Value x, const Scalar& from, const Scalar& to) {
  return rand(cx, x.shape(), x.dtype()) * (like(x, to) - from) + from;
}

Value normal_like(Context& cx, Value x, const Scalar& mean, const Scalar& deviation) {
  return randn(cx, x.shape(), x.dtype()) * deviation + mean;
}

Value normal(Context& cx, Value mean, Value deviation) { return normal_like(cx, mean + deviation, mean, deviation); }

Value bernoulli(Context& cx, Value x, const Arg& p) {
  const Value drawn = draw_uniform(cx, x.shape(), x.dtype());
  return cast(drawn < like(drawn, p), x.dtype());
}

/// The mask of a dropout layer or of stochastic depth, once the program is decomposed.
Value bernoulli_mask(Context& cx, Value x, const Arg& p) {
  cx.warn(
      "this draws a random mask, as a layer in training mode does; unless that is meant, call eval() before saving");
  return bernoulli(cx, x, p);
}

Value exponential(Context& cx, Value x, const Scalar& rate) {
  return cast(draw_exponential(cx, x.shape(), x.dtype()) / rate, x.dtype());
}

Value cauchy(Context& cx, Value x, const Scalar& median, const Scalar& sigma) {
  return cast(unary("Tan", (draw_uniform(cx, x.shape(), x.dtype()) - 0.5) * pi) * sigma + median, x.dtype());
}

Value log_normal(Context& cx, Value x, const Scalar& mean, const Scalar& deviation) {
  return cast(exp(normal_like(cx, at_least_float32(x), mean, deviation)), x.dtype());
}

Value geometric(Context& cx, Value x, double p) {
  return cast(floor(draw_exponential(cx, x.shape(), x.dtype()) / -std::log1p(-p)) + 1, x.dtype());
}

/// Without replacement it is a race, in which each category arrives after an exponential time at its own rate.
Value multinomial(Context& cx, Value weights, SymInt count, bool replacement) {
  const Value logits = cast(log(at_least_float32(weights)), f32);
  if (!replacement) return weave::top_k(cx, logits - log(draw_exponential(cx, logits.shape(), f32)), count, -1).second;
  const bool single = logits.rank() == 1;
  const Value rows = single ? weave::unsqueeze(cx, logits, {0}) : logits;
  const Value drawn = cx.op("Multinomial", {rows}, {{"sample_size", *count}, {"dtype", i64}});
  return single ? weave::squeeze(cx, drawn, {0}) : drawn;
}

/// Bisects for the first count at which the distribution function, an incomplete gamma, passes a uniform draw.
Value poisson(Context& cx, Value x) {
  const Value rate = cast(x, f64);
  const Value drawn = draw_uniform(cx, x.shape(), f64);
  const Value reach = sqrt(rate) * 10 + 40;  // Less than 1e-20 of the mass lies further from the mean.
  const auto step = [&](Value, const Values& bounds) -> Values {
    const Value middle = floor((bounds[0] + bounds[1]) * 0.5);
    const Value passed = cx.call("aten::igammac", {middle + 1, rate}) > drawn;
    return {where(passed, bounds[0], middle + 1), where(passed, middle, bounds[1])};
  };
  const auto unfinished = [](const Values& bounds) { return bounds[0] < bounds[1]; };
  return cast(iterate(cx, 64, {maximum(floor(rate - reach), 0), floor(rate + reach)}, step, unfinished)[1], x.dtype());
}

/// Marsaglia and Tsang's rejection method for the shape plus 1, which accepts 19 in 20, and then a step down.
Value standard_gamma(Context& cx, Value x) {
  const Value shape = at_least_float32(x);
  const Value d = shape + 2.0 / 3;
  const auto step = [&](Value, const Values& found) -> Values {
    const Value z = randn(cx, x.shape(), d.dtype());
    const Value offset = z / sqrt(d * 9);
    const Value growth = offset * (offset * (offset + 3) + 3);  // (1 + offset)^3 - 1
    const Value accepted = log(rand(cx, x.shape(), d.dtype())) < square(z) * 0.5 + d * (log1p(growth) - growth);
    return {where(accepted & (found[0] < 0), d * (growth + 1), found[0])};
  };
  const Value above = iterate(cx, 100, {-d}, step, [](const Values& found) { return found[0] < 0; })[0];
  const Value drawn = above * exp(-draw_exponential(cx, x.shape(), d.dtype()) / shape);
  return maximum(cast(drawn, x.dtype()), format_of(x.dtype()).smallest_normal());
}

// Declarations

constexpr const char* placement = "Layout? layout=None, Device? device=None, bool? pin_memory=None";

/// The overload that also takes a generator. PyTorch chooses it even for `generator=None`.
std::string with_generator(std::string name) {
  if (name.find('.') == std::string::npos) return name + ".generator";
  return name.insert(std::min(name.find("_dtype"), name.size()), "_generator");
}

void add_factory(Pack& pack, const std::string& op, const std::string& parameters, const std::string& dtype,
                 const Callback& rule) {
  const std::string format = op.find("_like") == std::string::npos ? "" : ", MemoryFormat? memory_format=None";
  const std::string options = "ScalarType? dtype=" + dtype + ", " + placement + format + ") -> Tensor";
  pack.op(op + "(" + parameters + ", *, " + options).rule(since(9), rule);
  pack.op(with_generator(op) + "(" + parameters + ", *, Generator? generator, " + options)
      .rule(since(9), [op, generator = std::ranges::count(parameters, ',') + 1](Context& cx, const AllArguments& all) {
        Args others = all.items;
        others.erase(others.begin() + generator);
        return cx.call<Arg>(op.c_str(), others);
      });
}

void add_factories(Pack& pack) {
  using Wanted = std::optional<DType>;
  for (const auto& [name, like_name, sampler] :
       {std::tuple{"aten::rand", "aten::rand_like", &rand}, std::tuple{"aten::randn", "aten::randn_like", &randn}}) {
    add_factory(pack, name, "SymInt[] size", "None", [sample = sampler](Context& cx, const Sizes& size, Wanted dtype) {
      return sample(cx, size, dtype.value_or(f32));
    });
    add_factory(pack, like_name, "Tensor self", "None", [sample = sampler](Context& cx, Value x, Wanted dtype) {
      return sample(cx, x.shape(), dtype.value_or(x.dtype()));
    });
  }
  add_factory(pack, "aten::randint", "SymInt high, SymInt[] size", "4",
              [](Context& cx, SymInt high, const Sizes& size, Wanted dtype) {
                return randint(cx, 0, high, size, dtype.value_or(i64));
              });
  add_factory(pack, "aten::randint.low", "SymInt low, SymInt high, SymInt[] size", "4",
              [](Context& cx, SymInt low, SymInt high, const Sizes& size, Wanted dtype) {
                return randint(cx, low, high, size, dtype.value_or(i64));
              });
  add_factory(pack, "aten::randint_like", "Tensor self, SymInt high", "None",
              [](Context& cx, Value x, SymInt high, Wanted dtype) {
                return randint(cx, 0, high, x.shape(), dtype.value_or(x.dtype()));
              });
  add_factory(pack, "aten::randint_like.Tensor", "Tensor self, Tensor high", "None",
              [](Context& cx, Value x, Value high, Wanted dtype) {
                return randint(cx, 0, cx.to_size(cast(high, i64)), x.shape(), dtype.value_or(x.dtype()));
              });
  add_factory(pack, "aten::randint_like.low_dtype", "Tensor self, SymInt low, SymInt high", "None",
              [](Context& cx, Value x, SymInt low, SymInt high, Wanted dtype) {
                return randint(cx, low, high, x.shape(), dtype.value_or(x.dtype()));
              });
  add_factory(pack, "aten::randperm", "SymInt n", "4", randperm);
  pack.op("aten::normal.float_float(float mean, float std, SymInt[] size, *, Generator? generator=None, "
          "ScalarType? dtype=None, " +
          std::string(placement) + ") -> Tensor")
      .rule(since(9), [](Context& cx, const Scalar& mean, const Scalar& deviation, const Sizes& size, const Arg&,
                         Wanted dtype) { return randn(cx, size, dtype.value_or(f32)) * deviation + mean; });
}

Operator declare(Pack& pack, const std::string& head, const std::string& result = "Tensor") {
  return pack.op(head + ", *, Generator? generator=None) -> " + result);
}

}  // namespace

void add_to(Pack& pack) {
  add_factories(pack);
  const std::initializer_list<std::pair<const char*, Callback>> table{
      {"aten::uniform(Tensor self, float from=0., float to=1.", uniform},
      {"aten::normal_functional(Tensor self, float mean=0., float std=1.", normal_like},
      {"aten::log_normal(Tensor self, float mean=1., float std=2.", log_normal},
      {"aten::exponential(Tensor self, float lambd=1.", exponential},
      {"aten::cauchy(Tensor self, float median=0., float sigma=1.", cauchy},
      {"aten::geometric(Tensor self, float p", geometric},
      {"aten::bernoulli(Tensor self", [](Context& cx, Value p) { return bernoulli(cx, p, p); }},
      {"aten::bernoulli.p(Tensor self, float p", bernoulli_mask},
      {"aten::bernoulli.Tensor(Tensor self, Tensor p", bernoulli},
      {"aten::random(Tensor self", [](Context& cx, Value x) { return random(cx, x, 0, std::nullopt); }},
      {"aten::random.to(Tensor self, int to",
       [](Context& cx, Value x, SymInt to) { return cx.call("aten::random.from", {x, 0, to}); }},
      {"aten::random.from(Tensor self, int from, int? to", random},
      {"aten::multinomial(Tensor self, SymInt num_samples, bool replacement=False", multinomial}};
  for (const auto& [head, rule] : table) declare(pack, head).rule(since(9), rule);
  for (const char* head :
       {"aten::normal.Tensor_Tensor(Tensor mean, Tensor std", "aten::normal.Tensor_float(Tensor mean, float std=1.",
        "aten::normal.float_Tensor(float mean, Tensor std"}) {
    declare(pack, head).promotes("mean std").rule(since(9), normal);
  }
  pack.op("aten::poisson(Tensor self, Generator? generator=None) -> Tensor").rule(since(9), poisson);
  pack.op("aten::_standard_gamma(Tensor self, Generator? generator=None) -> Tensor").rule(since(9), standard_gamma);
  declare(pack, "aten::normal_(Tensor(a!) self, float mean=0., float std=1.", "Tensor(a!)")
      .twin(writes_self_with("aten::normal_functional"));
  // aten::bernoulli.p lacks the in-place form's default.
  pack.op("weave::bernoulli(Tensor self, float p=0.5, *, Generator? generator=None) -> Tensor")
      .rule(since(9), bernoulli_mask);
  declare(pack, "aten::bernoulli_.float(Tensor(a!) self, float p=0.5", "Tensor(a!)")
      .twin(writes_self_with("weave::bernoulli"));
}

}  // namespace opweave::opset9::random_rules
