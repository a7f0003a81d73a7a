// For rewrites that compute new weights, or that need the whole graph, as a quantizer does.
#pragma once

#include <functional>
#include <opweave/pack.hpp>
#include <span>

namespace opweave {

/// The elements of a constant of any size. Unlike a Value it may outlive the callback, and be read from any thread.
class ConstantReader {
 public:
  /// `order` permutes the axes, as Transpose does.
  ConstantReader(Value constant, DType dtype, const std::optional<Ints>& order = {}) {
    Context& cx = constant.context();
    opw_storage storage{};
    storage.size = sizeof(storage);
    cx.check(cx.api().read_constant(cx.handle(), Arg(constant).raw(), static_cast<opw_dtype>(dtype), Arg(order).raw(),
                                    &storage));
    data_ = {storage.data, storage.release};
    read_ = storage.read;
  }

  /// Fills `out` with the elements from `first` on, in row-major order. T has the size of the dtype.
  template <class T>
  void read(std::int64_t first, std::span<T> out) const {
    const auto offset = static_cast<std::uint64_t>(first) * sizeof(T);
    if (const char* problem = read_(data_.get(), offset, out.data(), out.size_bytes())) fail(problem);
  }

 private:
  std::shared_ptr<void> data_;
  decltype(opw_storage::read) read_;
};

/// Fills `out` with a constant's bytes from `offset` on. It is called from several threads, in no fixed order. To stop
/// the export it calls `fail`, with words that continue "the weight 'NAME' ".
using ComputeBytes = std::function<void(std::int64_t offset, std::span<std::byte> out)>;

/// A constant whose bytes are computed while the model is written, so that it is never whole in memory. `strides`
/// count elements, and let those bytes be in another order than row-major.
inline Value lazy_constant(Context& cx, const std::string& name, DType dtype, const Ints& shape, ComputeBytes compute,
                           Ints strides = {}) {
  std::int64_t count = 1;
  const bool row_major = strides.empty();
  for (auto size = shape.rbegin(); size != shape.rend(); count *= *size++) {
    if (row_major) strides.insert(strides.begin(), count);
  }
  const auto read = [](void* data, std::uint64_t offset, void* out, std::uint64_t length) -> const char* {
    thread_local std::array<char, 512> problem;  // no destructor may keep the library loaded
    std::string reason;
    try {
      (*static_cast<ComputeBytes*>(data))(static_cast<std::int64_t>(offset), {static_cast<std::byte*>(out), length});
      return nullptr;
    } catch (const Failed& failed) {
      reason = failed.reason;
    } catch (const std::exception& error) {
      reason = std::string("cannot be computed: ") + error.what();
    } catch (...) {
      reason = "cannot be computed";
    }
    problem[reason.copy(problem.data(), problem.size() - 1)] = '\0';
    return problem.data();
  };
  const Type type{OPW_TENSOR, dtype, Args(shape.begin(), shape.end()), Args(strides.begin(), strides.end()), {}, {}};
  const Arg made = Context::with_raw_type(type, [&](const opw_type& raw) {
    opw_storage storage{};
    storage.size = sizeof(storage);
    storage.name = name.c_str();
    storage.length = static_cast<std::uint64_t>(count * bytes_of(dtype));
    storage.read = read;
    storage.data = new ComputeBytes(std::move(compute));
    storage.release = [](void* data) { delete static_cast<ComputeBytes*>(data); };
    return cx.ask(cx.api().lazy_constant, &storage, &raw);
  });
  return made.as<Value>();
}

/// In a rewrite: the current node once more, with other inputs.
inline Value repeat_node(Context& cx, const Operands& inputs) { return cx.op("", inputs); }

/// The graph in a runtime, which runs it on the user's calibration data.
class GraphSession {
 public:
  GraphSession(Context& cx, Arg number) : cx_(cx), number_(std::move(number)) {}

  /// The elements of each tensor for the next batch, which last until the next call. None after the last batch.
  std::optional<std::vector<std::span<const float>>> next() {
    const Arg arrays = cx_.ask(cx_.api().run_session, number_.raw());
    if (arrays.is_none()) return std::nullopt;
    std::vector<std::span<const float>> elements;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const opw_value bytes = arrays[i].raw();
      elements.emplace_back(reinterpret_cast<const float*>(bytes.as.text), bytes.count / sizeof(float));
    }
    return elements;
  }

 private:
  Context& cx_;
  Arg number_;
};

/// What the callback of `pack.rewrite("*", ...)` works with. That callback takes `(Context&, const AllArguments&)`.
class WholeGraph {
 public:
  WholeGraph(Context& cx, const AllArguments& given)
      : nodes(given.items.at(0).as<std::vector<OnnxNode>>()),
        inner_nodes(given.items.at(1).as<std::vector<OnnxNode>>()),
        cx_(cx) {
    const Arg& named = given.items.at(2);
    for (std::size_t i = 0; i + 1 < named.size(); i += 2) {
      if (named[i + 1].kind() == OPW_TENSOR) outputs.emplace_back(named[i].as<std::string>(), named[i + 1].as<Value>());
    }
  }

  /// `visit` takes `(Context&, const OnnxNode&)`, and returns what replaces the node's outputs, or none. Its node reads
  /// what has replaced the earlier ones.
  void rewrite_nodes(const Callback& visit) {
    detail::Closure closure = visit.closure_;
    closure.api = &cx_.api();
    cx_.check(cx_.api().rewrite_nodes(cx_.handle(), &detail::Closure::run, &closure));
  }

  /// None if the user gave no calibration data. The tensors are of the main graph.
  std::optional<GraphSession> open_session(const Values& tensors) {
    Arg number = cx_.ask(cx_.api().open_session, Arg(tensors).raw());
    return number.is_none() ? std::nullopt : std::make_optional<GraphSession>(cx_, std::move(number));
  }

  /// Adds a figure to the report: a number, or a lazy constant of one element.
  void metric(const std::string& name, const std::string& subject, const Arg& value) {
    cx_.check(cx_.api().metric(cx_.handle(), name.c_str(), subject.c_str(), value.raw()));
  }

  /// As they were before any change: the main graph's nodes, those of all subgraphs, and the outputs by name.
  std::vector<OnnxNode> nodes;
  std::vector<OnnxNode> inner_nodes;
  std::vector<std::pair<std::string, Value>> outputs;

 private:
  Context& cx_;
};

}  // namespace opweave
