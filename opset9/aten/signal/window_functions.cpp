// Window functions. Their lengths are fixed, so they are worked out at export.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::window_functions_rules {
namespace {

using namespace common;

/// The height of a window at a place from 0 to 1.
using Curve = double (*)(double place, const Floats& parameters);

double hann(double place, const Floats&) { return 0.5 - (0.5 * std::cos(2 * pi * place)); }
double hamming(double place, const Floats& weights) { return weights[0] - (weights[1] * std::cos(2 * pi * place)); }
double bartlett(double place, const Floats&) { return 1 - std::abs((2 * place) - 1); }
double blackman(double place, const Floats&) {
  return 0.42 - (0.5 * std::cos(2 * pi * place)) + (0.08 * std::cos(4 * pi * place));
}

/// The modified Bessel function I0, by its power series.
double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > sum * std::numeric_limits<double>::epsilon(); ++k) {
    term *= x * x / (4.0 * k * k);
    sum += term;
  }
  return sum;
}

double kaiser(double place, const Floats& beta) {
  return bessel_i0(beta[0] * 2 * std::sqrt(place * (1 - place))) / bessel_i0(beta[0]);
}

struct Parameter {
  const char* name;
  const char* overload;  ///< the one that ends with this parameter
  double fallback;
};

/// Each overload of a window takes one more parameter than the one before.
void add_window(Pack& pack, const std::string& name, Curve curve, const std::vector<Parameter>& parameters = {}) {
  const Callback rule = [=](Context& cx, const AllArguments& arguments) {
    constexpr std::size_t tensor_options = 4;
    constexpr std::int64_t longest = 1 << 24;
    const std::size_t given = arguments.items.size() - tensor_options;
    const auto length = arguments.items[0].as<std::int64_t>();
    if (length > longest) decline("the window is too long to store");
    const bool periodic = given < 2 || arguments.items[1].as<bool>();
    Floats values;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      values.push_back(i + 2 < given ? arguments.items[i + 2].as<double>() : parameters[i].fallback);
    }
    const auto span = static_cast<double>(periodic ? length : length - 1);
    Floats heights;
    for (std::int64_t i = 0; i < length; ++i)
      heights.push_back(length == 1 ? 1 : curve(static_cast<double>(i) / span, values));
    return cx.tensor(heights, arguments.items[given].value_or(f32));
  };
  std::string signature = "(int window_length";
  const auto declare = [&](const char* overload) {
    pack.op(name + overload + signature +
            ", *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor")
        .rule(since(9), rule);
  };
  declare("");
  signature += ", bool periodic";
  declare(".periodic");
  for (const Parameter& parameter : parameters) {
    signature.append(", float ").append(parameter.name);
    declare(parameter.overload);
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_window(pack, "aten::hann_window", hann);
  add_window(pack, "aten::hamming_window", hamming,
             {{"alpha", ".periodic_alpha", 0.54}, {"beta", ".periodic_alpha_beta", 0.46}});
  add_window(pack, "aten::bartlett_window", bartlett);
  add_window(pack, "aten::blackman_window", blackman);
  add_window(pack, "aten::kaiser_window", kaiser, {{"beta", ".beta", 12}});
}

}  // namespace opweave::opset9::window_functions_rules
