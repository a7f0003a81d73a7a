#include "exporter/host/probe.hpp"

#include <algorithm>

#include "core/dispatch/dispatcher.hpp"
#include "core/dispatch/operands.hpp"
#include "exporter/passes/common/deferred.hpp"

namespace opweave::impl {
namespace {

/// All tensors of a made-up call have this dtype and rank, and 2 for every size, so that most products fit.
struct Sample {
  DType dtype;
  std::size_t rank;
};

Datum made_up_tensor(const Parameter& parameter, const Sample& sample, Builder& builder) {
  const std::string& name = parameter.name;
  DType dtype = sample.dtype;
  if (name == "index" || name == "indices") dtype = i64;
  if (name == "condition" || name == "mask") dtype = boolean;
  const bool by_channel = name == "bias" || name.starts_with("running_");
  const Shape shape(by_channel ? 1 : sample.rank, 2);
  if (!by_channel && name != "weight") return tensor_datum(builder.input({dtype, Dims(shape.begin(), shape.end())}));
  const std::vector<double> elements(std::size_t{1} << shape.size(), 3);
  return tensor_datum(builder.model().add_constant(tensor_of_reals(dtype, shape, elements), name));
}

Datum made_up_item(const Parameter& parameter, const Sample& sample, Builder& builder) {
  using enum Parameter::Kind;
  if (parameter.kind == tensor) return made_up_tensor(parameter, sample, builder);
  if (parameter.kind == integer && parameter.name.ends_with("padding")) return int_datum(0);
  if (parameter.kind == integer) return int_datum(parameter.list && !parameter.name.starts_with("dim") ? 2 : 1);
  if (parameter.kind == real) return float_datum(0.5);
  if (parameter.kind == scalar) return int_datum(3);
  if (parameter.kind == dtype) return dtype_datum(f32);
  return parameter.kind == truth ? bool_datum(false) : Datum{};
}

Datum made_up_argument(const Parameter& parameter, const Sample& sample, Builder& builder, Arena& arena) {
  if (parameter.optional) return {};
  if (!parameter.list) return made_up_item(parameter, sample, builder);
  std::vector<Datum> items(parameter.length == 0 ? 2 : parameter.length);
  if (parameter.name.starts_with("dim")) items.resize(1);
  for (Datum& item : items) item = made_up_item(parameter, sample, builder);
  return arena.list(items);
}

/// Why each rule was rejected, or none if one took the call.
std::optional<std::vector<Attempt>> try_call(const Record& record, const Sample& sample, const Registry& registry,
                                             const Target& target, const Config& config) {
  const Program program{.pack_options = config.pack_options};
  Lowered lowered;
  lowered.model.symbols = program.symbols;
  lowered.model.opsets[""] = target.opset();
  Dispatcher dispatcher(program, registry, target, lowered, {});
  dispatcher.builder.set_origin(&lowered.model.origins.emplace_back());
  std::vector<Argument> arguments;
  for (const Parameter& parameter : registry.schema(record).parameters) {
    if (parameter.fallback) continue;
    const Datum value = made_up_argument(parameter, sample, dispatcher.builder, *program.arena);
    arguments.push_back({parameter.name, value});
  }
  DispatchResult dispatched;
  try {
    if (dispatcher.dispatch(record, arguments, false, dispatched)) return std::nullopt;
  } catch (const std::runtime_error&) {
    return std::vector<Attempt>();  // the call makes no sense for this operator
  }
  return dispatched.rejected;
}

}  // namespace

ProfileProbe::ProfileProbe(const ExporterState& exporter) : exporter_(exporter) {
  const Config& config = exporter.config;
  // The default profile denies only some dtypes.
  if ((config.profile == Config().profile && config.deny.empty()) ||
      exporter.registry.value().last_opset() < exporter.opset)
    return;
  deferral_ = deferral_for(*exporter.registry, exporter.opset);
  deferral_.all_denials = false;
  with_profile_ = make_target(exporter, exporter.opset);
  without_profile_ = make_target(exporter, exporter.opset, Profile{});
  with_profile_->defer(&deferral_);
}

std::vector<Attempt> ProfileProbe::denials_of(const Record& record) const {
  std::vector<Attempt> denials;
  // Building blocks trust the rules that call them, and do not check their arguments.
  if (!with_profile_ || record.name.starts_with("weave::")) return denials;
  const Registry& registry = exporter_.registry.value();
  for (const DType dtype : {f32, i64, boolean}) {
    for (const std::size_t rank : {2U, 4U, 3U, 1U, 5U}) {
      std::optional<std::vector<Attempt>> rejected =
          try_call(record, {dtype, rank}, registry, *with_profile_, exporter_.config);
      if (!rejected) return {};
      std::erase_if(*rejected, [](const Attempt& attempt) { return attempt.why != Loss::denied; });
      if (denials.empty() && !rejected->empty() &&
          !try_call(record, {dtype, rank}, registry, *without_profile_, exporter_.config))
        denials = std::move(*rejected);
    }
    // Many an operator does nothing to integers, as `floor`, which is not what its users ask about.
    if (!denials.empty()) break;
  }
  return denials;
}

}  // namespace opweave::impl
