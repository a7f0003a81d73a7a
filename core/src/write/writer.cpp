#include "write/writer.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <csignal>

#include "support/errors.hpp"
#include "support/text.hpp"
#include "write/draft.hpp"
#include "write/encode.hpp"
#include "write/wire.hpp"

namespace opweave::core {
namespace {

namespace fs = std::filesystem;

/// Protobuf parses no message of 2 GiB, and some readers stop a little short of that.
constexpr std::uint64_t largest_model = (std::uint64_t{1} << 31U) - 4096;

fs::path data_path_of(const fs::path& model) { return fs::path(model) += ".data"; }

fs::file_type type_of(const fs::path& path) {
  std::error_code unknown;
  return fs::status(path, unknown).type();
}

bool is_device(const fs::path& path) {
  return type_of(path) == fs::file_type::character || type_of(path) == fs::file_type::fifo;
}

void check_destination(const fs::path& path, const fs::path& input) {
  std::error_code missing;
  if (!path.has_filename() || type_of(path) == fs::file_type::directory) cannot_write(path, "it is a folder");
  if (fs::is_other(path, missing) && !is_device(path)) cannot_write(path, "it is not a regular file");
  if (fs::equivalent(path, input, missing)) cannot_write(path, "it is the input; choose another output");
}

/// Writing to a link changes the file that it points to.
fs::path through_links(const fs::path& path) {
  std::error_code error;
  if (!fs::is_symlink(path, error)) return path;
  fs::path target = fs::canonical(path, error);
  return error ? path : target;
}

/// Whether the model at `path` keeps its weights in the data file that is named after it.
bool uses_its_data_file(const fs::path& path) {
  if (type_of(path) != fs::file_type::regular || type_of(data_path_of(path)) != fs::file_type::regular) return false;
  const std::string entry = Message().text(1, "location").text(2, data_path_of(path).filename().string()).bytes();
  constexpr std::uint64_t step = 1 << 20;
  try {
    const auto model = Input::open(path);
    for (std::uint64_t offset = 0; offset < model->size(); offset += step) {
      std::string text(std::min(step + entry.size(), model->size() - offset), '\0');
      model->read(offset, std::as_writable_bytes(std::span(text)));
      if (text.find(entry) != std::string::npos) return true;
    }
  } catch (const Stop&) {  // NOLINT(bugprone-empty-catch): a model that cannot be read keeps its data
  }
  return false;
}

/// While it lives, no other export publishes in the folder, and this thread's signals wait.
class Publishing {
 public:
  explicit Publishing(const fs::path& path)
      : folder_(::open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC)) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &signals_);
    // A lock that stays taken is some other program's.
    for (int tries = 0; tries < 500 && ::flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         ++tries) {
      ::usleep(10'000);
    }
  }
  Publishing(const Publishing&) = delete;
  Publishing& operator=(const Publishing&) = delete;
  ~Publishing() { pthread_sigmask(SIG_SETMASK, &signals_, nullptr); }

 private:
  Descriptor folder_;
  sigset_t signals_{};
};

/// Reports on several contents as one.
class Progress {
 public:
  Progress(const WriteOptions& options, std::uint64_t total) : options_(options), total_(total) {}

  void fill(Draft& draft, const Content& content) {
    draft.fill(content, [&](std::uint64_t bytes) { report(before_ + bytes); });
    before_ += content.size();
    report(before_);
  }
  void report(std::uint64_t done) const {
    if (options_.progress) options_.progress(done, total_);
  }

 private:
  const WriteOptions& options_;
  std::uint64_t total_;
  std::uint64_t before_ = 0;
};

class OneFile final : public PendingFile {
 public:
  OneFile(const Content& model, fs::path path, const WriteOptions& options)
      : path_(std::move(path)),
        input_(options.input),
        device_(is_device(path_)),
        draft_(device_ ? fs::temp_directory_path() / "model.onnx" : through_links(path_)),
        bytes_(model.size()) {
    Progress(options, model.size()).fill(draft_, model);
  }

  fs::path loadable_path() override { return draft_.temporary_path(); }
  [[nodiscard]] std::uint64_t bytes() const override { return bytes_; }
  void commit() override {
    if (device_) {
      draft_.pour_into(path_);
      return;
    }
    const Publishing publishing(path_);
    const bool stale_data = uses_its_data_file(path_);
    draft_.publish();
    std::error_code ignored;
    if (stale_data && !fs::equivalent(data_path_of(path_), input_, ignored)) fs::remove(data_path_of(path_), ignored);
  }

 private:
  fs::path path_;
  fs::path input_;
  bool device_;
  Draft draft_;
  std::uint64_t bytes_;
};

/// Two names cannot change in one step. So an old pair first gives way to an interim model, which reads the new data
/// under its temporary name. At every moment the model at the path is whole, and reads its own weights.
class ModelAndData final : public PendingFile {
 public:
  ModelAndData(std::unique_ptr<const Plan> plan, fs::path path, const WriteOptions& options)
      : plan_(std::move(plan)), path_(std::move(path)), model_(path_), data_(data_path_of(path_)) {
    const Encoded encoded = encode(*plan_, data_path_of(path_).filename().string());
    if (encoded.model.size() > largest_model) {
      throw Stop(Diagnostic::limit_exceeded, "the graph is over 2 GiB even without its weights");
    }
    bytes_ = encoded.data.size() + encoded.model.size();
    Progress progress(options, bytes_);
    progress.fill(data_, encoded.data);
    progress.fill(model_, encoded.model);
  }

  fs::path loadable_path() override { return interim().temporary_path(); }
  [[nodiscard]] std::uint64_t bytes() const override { return bytes_; }
  void commit() override {
    const Publishing publishing(path_);
    model_.temporary_path();  // all that can run out of room comes before the first change
    if (type_of(path_) != fs::file_type::not_found) {
      // Freeing the old data takes long. While it is open, that waits until all is in place.
      old_data_ = Descriptor(::open(data_path_of(path_).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
      interim().temporary_path();
      data_.add_second_name();
      interim().publish();
      data_.keep_temporary();
    }
    data_.publish();
    model_.publish();
    data_.drop_temporary();
  }

 private:
  Draft& interim() {
    if (!interim_) {
      auto draft = std::make_unique<Draft>(path_);
      draft->fill(encode(*plan_, data_.temporary_path().filename().string()).model);
      interim_ = std::move(draft);
    }
    return *interim_;
  }

  std::unique_ptr<const Plan> plan_;
  fs::path path_;
  Descriptor old_data_;
  Draft model_;
  Draft data_;
  std::unique_ptr<Draft> interim_;
  std::uint64_t bytes_ = 0;
};

bool has_large_weight(const Plan& plan) {
  return std::ranges::any_of(plan.initializers(), [](const Value* value) { return can_be_external(*value->data); });
}

}  // namespace

std::unique_ptr<PendingFile> write_file(const Model& model, const fs::path& path, const WriteOptions& options) {
  check_destination(path, options.input);
  auto plan = std::make_unique<const Plan>(model);
  if (!options.external_data || !has_large_weight(*plan)) {
    const Content whole = encode(*plan, {}).model;
    if (whole.size() <= largest_model) return std::make_unique<OneFile>(whole, path, options);
  }
  if (is_device(path)) cannot_write(path, "a model with external data needs a regular file");
  check_destination(data_path_of(path), options.input);
  return std::make_unique<ModelAndData>(std::move(plan), path, options);
}

std::vector<std::byte> write_bytes(const Model& model, const WriteOptions& options) {
  const Content content = encode(Plan(model), {}).model;
  if (options.external_data || content.size() > largest_model) {
    throw Stop(Diagnostic::write_failed, "a model with external data, as any past 2 GiB, must be written to a file");
  }
  std::vector<std::byte> bytes(content.size());
  const Progress progress(options, content.size());
  content.write_to({[&](std::uint64_t offset, auto part) { std::ranges::copy(part, bytes.data() + offset); },
                    [&](std::uint64_t done) { progress.report(done); }});
  progress.report(content.size());
  return bytes;
}

}  // namespace opweave::core
