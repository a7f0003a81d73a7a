#include "exporter/verify/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "exporter/report/diagnostics.hpp"
#include "exporter/report/ports.hpp"
#include "exporter/verify/compare.hpp"
#include "exporter/verify/data_sets.hpp"
#include "exporter/verify/session.hpp"
#include "exporter/write/writer.hpp"
#include "support/cancellation.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_data(const fs::path& file, const std::string& why) {
  throw ExportError(Diagnostic::rewrite_failed, cat("cannot calibrate with ", file.string(), ": ", why));
}

/// In the order of their names. Hidden files, such as those that macOS adds, do not count.
std::deque<fs::path> data_files_in(const fs::path& source) {
  if (std::error_code error; !fs::is_directory(source, error)) return {source};
  std::deque<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    const fs::path& path = entry.path();
    const bool is_data = path.extension() == ".npz" || path.extension() == ".NPZ";
    if (is_data && !path.filename().string().starts_with('.')) files.push_back(path);
  }
  if (files.empty()) refuse_data(source, "the folder holds no .npz file");
  std::ranges::sort(files);
  return files;
}

/// Reads one file at a time, and cuts its arrays into what the model takes.
class Batches {
 public:
  Batches(const fs::path& source, const Model& model)
      : files_(data_files_in(source)), ports_{.inputs = input_ports(model)} {
    for (const Value* input : model.main().inputs) inputs_.push_back({input->type, input->data != nullptr});
  }

  /// None after the last.
  std::optional<Arrays> next() {
    while (ready_.empty() && !files_.empty()) {
      file_ = files_.front();
      files_.pop_front();
      const auto runs = runs_in(load_arrays(file_, Diagnostic::rewrite_failed, "calibrate"), ports_);
      if (runs.empty()) refuse_data(file_, "it holds no arrays");
      for (const auto& [number, arrays] : runs) add(arrays);
    }
    if (ready_.empty()) return std::nullopt;
    Arrays batch = std::move(ready_.front());
    ready_.pop_front();
    return batch;
  }

  [[nodiscard]] const fs::path& file() const { return file_; }

 private:
  struct Wanted {
    Type type;
    bool has_default;
  };

  /// By its name, as `in0`, or as numpy.savez names an array that has no keyword.
  [[nodiscard]] TensorPtr array_for(std::size_t input, const Arrays& arrays) const {
    const std::string& name = ports_.inputs[input].name;
    for (const std::string& key : {name, cat("in", input), cat("arr_", input)}) {
      const auto found = arrays.find(key);
      if (found == arrays.end() || (key != name && inputs_[input].has_default)) continue;
      if (!found->second) refuse_data(file_, cat("the array '", key, "' holds no numbers"));
      return found->second;
    }
    if (inputs_[input].has_default) return nullptr;
    std::vector<std::string> names;
    for (const auto& entry : arrays) names.push_back(entry.first);
    refuse_data(file_, cat("it has no array for the input '", name, "', only ", join(names, ", ")));
  }

  /// The array itself; or its items, if it stacks several inputs; or its parts, if the model's batch is smaller.
  [[nodiscard]] Tensors pieces_of(const TensorPtr& array, std::size_t input) const {
    const Type& type = inputs_[input].type;
    Tensors pieces{array};
    const Shape& shape = array->shape();
    if (input == 0 && array->numel() == 0)
      refuse_data(file_, cat("the array for the input '", ports_.inputs[0].name, "' is empty"));
    if (!fits(*array, type) && !shape.empty() && shape.front() > 0) {
      const Dims& dims = type.dims.value();
      const bool stacked = shape.size() == dims.size() + 1;
      const std::int64_t step = stacked || dims.empty() || !dims.front().known() ? 1 : dims.front().value();
      if (step > 0 && shape.front() % step == 0) {
        pieces.clear();
        for (std::int64_t first = 0; first < shape.front(); first += step) {
          const TensorPtr part = sliced(array, 0, first, step, 1);
          pieces.push_back(stacked ? reshaped(part, {shape.begin() + 1, shape.end()}) : part);
        }
      }
    }
    if (!is_same_kind(type.dtype, array->dtype()) || !fits(*pieces.front(), type)) {
      const Port& port = ports_.inputs[input];
      refuse_data(file_, cat("the input '", port.name, "' is ", type_text(port), ", but the data for it is ",
                             type_text(*array)));
    }
    for (TensorPtr& piece : pieces) piece = converted(piece, type.dtype);
    return pieces;
  }

  void add(const Arrays& arrays) {
    std::vector<Arrays> batches;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const TensorPtr array = array_for(i, arrays);
      if (!array) continue;
      const Tensors pieces = pieces_of(array, i);
      if (batches.empty()) batches.resize(pieces.size());
      if (batches.size() != pieces.size()) {
        refuse_data(file_, cat("it holds ", counted(batches.size(), "sample"), " for the first input, and ",
                               pieces.size(), " for '", ports_.inputs[i].name, "'"));
      }
      for (std::size_t batch = 0; batch < pieces.size(); ++batch) batches[batch][ports_.inputs[i].name] = pieces[batch];
    }
    std::ranges::move(batches, std::back_inserter(ready_));
  }

  std::deque<fs::path> files_;
  fs::path file_;
  Report ports_;
  std::vector<Wanted> inputs_;
  std::deque<Arrays> ready_;
};

/// Whether the inputs share a dynamic first dimension, and have it nowhere else.
bool has_dynamic_batch(const Model& model) {
  std::optional<Sym> batch;
  return std::ranges::all_of(model.main().inputs, [&](const Value* input) {
    if (input->data) return true;
    if (input->rank() < 2 || input->type.dims.value().front().known()) return false;
    const Dims& dims = input->type.dims.value();
    if (!batch) batch = dims.front();
    return dims.front() == *batch && std::ranges::count(dims, *batch) == 1;
  });
}

class Calibration {
 public:
  Calibration(const Model& model, const Config& config, const Entry& verifier)
      : batches_(config.calibration, model),
        names_(model.output_names),
        cuts_batches_(has_dynamic_batch(model)),
        file_(write_file(model, fs::temp_directory_path() / "opweave.onnx", {})),
        session_(verifier, config, file_->loadable_path(), false) {}

  std::optional<Tensors> next() {
    check_cancellation();
    if (done_ == 0) batch_ = batches_.next();
    if (!batch_) return std::nullopt;
    try {
      const Session::Results results = run();
      Tensors tensors;
      for (const std::string& name : names_) tensors.push_back(results.at(name).at(0));
      return tensors;
    } catch (const Decline& reason) {
      refuse_data(batches_.file(), cat("the model did not run: ", trim(reason.what())));
    }
  }

 private:
  /// Every activation of a run is in memory at once, so a large batch runs two or three samples at a time.
  Session::Results run() {
    const Shape first = cuts_batches_ && !batch_.value().empty() ? batch_->begin()->second->shape() : Shape{};
    const std::int64_t size = first.empty() ? 0 : first.front();
    const auto has_size = [&](const auto& entry) {
      return !entry.second->shape().empty() && entry.second->shape()[0] == size;
    };
    if (size < 4 || !std::ranges::all_of(batch_.value(), has_size)) return session_.run(batch_.value());
    const std::int64_t count = size - done_ == 3 ? 3 : 2;
    Arrays part = batch_.value();
    for (auto& [name, tensor] : part) tensor = sliced(tensor, 0, done_, count, 1);
    done_ = (done_ + count) % size;
    try {
      return session_.run(part);
    } catch (const Decline&) {  // the model may need a batch of the size that was given
      cuts_batches_ = false;
      done_ = 0;
      return session_.run(batch_.value());
    }
  }

  Batches batches_;
  std::vector<std::string> names_;
  bool cuts_batches_;
  std::unique_ptr<PendingFile> file_;
  Session session_;
  std::optional<Arrays> batch_;
  std::int64_t done_ = 0;  ///< samples of that batch
};

}  // namespace

Calibrate calibration(const Config& config, const Registry& registry) {
  if (config.calibration.empty()) return {};
  return [&](const Model& model) -> NextBatch {
    const auto verifiers = registry.all(OPW_ENTRY_VERIFIER);
    if (verifiers.empty()) {
      throw ExportError(Diagnostic::missing_pack,
                        "calibration needs a plugin that runs models, such as 'onnxruntime', and none is found");
    }
    return [run = std::make_shared<Calibration>(model, config, *verifiers.front())] { return run->next(); };
  };
}

}  // namespace opweave::impl
