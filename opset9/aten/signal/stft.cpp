// The short-time Fourier transform and its inverse.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::stft_rules {
namespace {

using namespace common;

using Length = std::optional<std::int64_t>;
using Flag = std::optional<bool>;
using Window = std::optional<Value>;

/// The window, or a rectangular one, in the middle of a frame.
Value framed_window(Context& cx, const Window& window, std::int64_t frame, Length length, DType dtype) {
  const std::int64_t missing = frame - length.value_or(frame);
  const Value given = window ? cx.cast(*window, dtype) : weave::full(cx, {frame - missing}, 1, dtype);
  return weave::pad(cx, given, {missing / 2}, {missing - (missing / 2)});
}

Arg stft(Context& cx, const Arg& x, std::int64_t frame, Length hop, Length window_length, const Window& window,
         bool normalized, Flag onesided, Flag return_complex, Flag align_to_window) {
  if (align_to_window.value_or(false) && window_length.value_or(frame) != frame) {
    decline("align_to_window with win_length below n_fft is not supported");
  }
  const bool complex_input = x.kind() == OPW_COMPLEX_TENSOR;
  const Arg frames = cx.call<Arg>("aten::unfold", {x, -1, frame, hop.value_or(frame / 4)});
  const Value weights = framed_window(cx, window, frame, window_length, real_of(x.type().dtype));
  const Arg weighted = cx.call<Arg>("aten::mul.Tensor", {frames, weights});
  const char* transform = onesided.value_or(!complex_input) ? "aten::fft_rfft" : "aten::fft_fft";
  const auto spectra = cx.call<Complex>(transform, {weighted}, {{"norm", normalized ? "ortho" : "backward"}});
  const Value pairs = weave::move_axis(cx, spectra.pairs, -2, -3);
  return return_complex.value_or(complex_input) ? Arg(Complex{pairs}) : Arg(pairs);
}

Arg centred_stft(Context& cx, Arg x, std::int64_t frame, Length hop, Length window_length, const Window& window,
                 bool center, std::string_view pad_mode, bool normalized, Flag onesided, Flag return_complex,
                 Flag align_to_window) {
  if (center) {
    const Arg padded =
        cx.call<Arg>("aten::pad", {cx.call<Arg>("aten::unsqueeze", {x, 0}), Ints{frame / 2, frame / 2}, pad_mode});
    x = cx.call<Arg>("aten::squeeze.dim", {padded, 0});
  }
  return stft(cx, x, frame, hop, window_length, window, normalized, onesided, return_complex, align_to_window);
}

/// Adds up frames [batch, count, length] that start `hop` apart, into [batch, samples].
/// Each frame is cut into hops. Rows of those, read back one hop shorter than they were written, slide past each other.
Value overlap_add(Context& cx, Value frames, std::int64_t hop) {
  const SymInt batch = frames.size(0);
  const SymInt count = frames.size(1);
  const SymInt length = frames.size(2);
  const SymInt hops = ceil_div(length, hop);
  const Value padded = weave::pad(cx, frames, {0, 0, 0}, {0, hops, hops * hop - length});
  const Value rows = weave::permute(cx, weave::reshape(cx, padded, {batch, count + hops, hops, hop}), {0, 2, 1, 3});
  const Value flat = weave::reshape(cx, rows, {batch, hops * (count + hops) * hop});
  const SymInt span = (count + hops - 1) * hop;
  const Value slid = weave::reshape(cx, weave::slice(cx, flat, 1, 0, hops * span), {batch, hops, span});
  return sum_over(cx, slid, {1});
}

Arg istft(Context& cx, Complex spectra, std::int64_t frame, Length given_hop, Length window_length,
          const Window& window, bool center, bool normalized, Flag onesided, std::optional<SymInt> length,
          bool return_complex) {
  const std::int64_t hop = given_hop.value_or(frame / 4);
  const Ints added_batch = spectra.pairs.rank() == 3 ? Ints{0} : Ints{};
  const Value pairs = weave::move_axis(cx, weave::unsqueeze(cx, spectra.pairs, added_batch), 1, 2);
  if (return_complex && onesided.value_or(false)) decline("onesided=True cannot be combined with return_complex=True");
  const Arg frames = cx.call<Arg>(return_complex ? "aten::fft_ifft" : "aten::fft_irfft", {Complex{pairs}, frame},
                                  {{"norm", normalized ? "ortho" : "backward"}});

  const Value weights = framed_window(cx, window, frame, window_length, pairs.dtype());
  const SymInt covered = (pairs.size(1) - 1) * hop + frame;
  const std::int64_t start = center ? frame / 2 : 0;
  const SymInt wanted = length.value_or(covered - 2 * start);
  const SymInt kept = min(wanted, covered - start);
  const auto added = [&](Value x) {
    return cx.assume_shape(weave::slice(cx, overlap_add(cx, x * weights, hop), 1, start, start + kept), {Arg(), kept});
  };
  const Value envelope = added(weave::expand(cx, weights, {1, pairs.size(1), frame}));
  const auto signal = [&](Value x) {
    return weave::squeeze(cx, weave::pad(cx, added(x) / envelope, {0, 0}, {0, wanted - kept}), added_batch);
  };
  if (!return_complex) return signal(frames.as<Value>());
  return cx.call<Arg>("aten::complex",
                      {signal(cx.call("aten::real", {frames})), signal(cx.call("aten::imag", {frames}))});
}

}  // namespace

void add_to(Pack& pack) {
  const std::string framing =
      "(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, ";
  const std::string options =
      "bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None) -> Tensor";
  pack.op("aten::stft" + framing + options).rule(since(9), stft);
  pack.op("aten::stft.center" + framing + "bool center=True, str pad_mode=\"reflect\", " + options)
      .rule(since(9), centred_stft);
  pack.op("aten::istft" + framing +
          "bool center=True, bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False) "
          "-> Tensor")
      .rule(since(9), istft);
}

}  // namespace opweave::opset9::stft_rules
