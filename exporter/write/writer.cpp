#include "exporter/write/writer.hpp"

#include <algorithm>
#include <ranges>

#include "exporter/write/encode.hpp"
#include "support/errors.hpp"
#include "support/os/temporary_file.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

/// Protobuf parses no message of 2 GiB, and some readers stop a little short of that.
constexpr std::uint64_t largest_model = (std::uint64_t{1} << 31U) - 4096;

/// Reports on several contents as one.
class Progress {
 public:
  Progress(const WriteOptions& options, std::uint64_t total) : options_(options), total_(total) {}

  void fill(TemporaryFile& file, const Content& content) {
    content.write_to(file, [&](std::uint64_t bytes) { report(before_ + bytes); });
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

void remove_files(const std::vector<fs::path>& files) {
  for (const fs::path& file : files) remove_file(file);
}

class OneFile final : public PendingFile {
 public:
  OneFile(const Content& model, fs::path path, OutputPath output, const WriteOptions& options)
      : path_(std::move(path)),
        output_(std::move(output)),
        others_(options.others),
        file_(output_),
        bytes_(model.size()) {
    Progress(options, bytes_).fill(file_, model);
  }

  fs::path loadable_path() override { return file_.temporary_path(); }
  [[nodiscard]] std::uint64_t bytes() const override { return bytes_; }
  void commit() override {
    if (output_.stream) {
      file_.publish();
      return;
    }
    with_folder_locked(output_.file.parent_path(), [&] {
      const std::vector<fs::path> stale = own_data_files(path_, others_);
      file_.publish();
      remove_files(stale);
    });
  }

 private:
  fs::path path_;
  OutputPath output_;
  std::vector<UsedFile> others_;
  TemporaryFile file_;
  std::uint64_t bytes_;
};

/// Two names cannot change in one step. So an old pair first gives way to an interim model, which reads the new data
/// under its temporary name. At every moment the model at the path is whole, and reads its own weights.
class ModelAndData final : public PendingFile {
 public:
  ModelAndData(std::unique_ptr<const Plan> plan, fs::path path, OutputPath output, const WriteOptions& options)
      : plan_(std::move(plan)),
        path_(std::move(path)),
        output_(std::move(output)),
        others_(options.others),
        suffix_(options.data_suffix),
        data_path_(choose_data_path(path_, others_, suffix_)),
        model_(output_),
        data_({data_path_.file}, output_.file) {
    const Encoded encoded = encode(*plan_, data_path_.location);
    if (encoded.model.size() > largest_model) {
      throw ExportError(Diagnostic::limit_exceeded, "the graph is over 2 GiB even without its weights");
    }
    bytes_ = encoded.data.size() + encoded.model.size();
    Progress progress(options, bytes_);
    progress.fill(data_, encoded.data);
    progress.fill(model_, encoded.model);
  }

  fs::path loadable_path() override { return interim().temporary_path(); }
  [[nodiscard]] std::uint64_t bytes() const override { return bytes_; }
  [[nodiscard]] const DataPath* data() const override { return &data_path_; }
  void commit() override {
    with_folder_locked(output_.file.parent_path(), [&] { publish(); });
  }

 private:
  void publish() {
    // Writing may have taken minutes.
    const DataPath now = choose_data_path(path_, others_, suffix_);
    if (now.file != data_path_.file)
      cannot_write(data_path_.file, "the folder's models changed meanwhile; export again");
    std::vector<fs::path> stale = own_data_files(path_, others_);
    std::erase_if(stale, [&](const fs::path& file) { return real_path(file) == data_path_.file; });

    std::deque<Backup> backups;
    try {
      replace(now.link, backups);
    } catch (...) {
      // The old model must not come back without its data, so the interim one stays if a step fails.
      data_.keep_temporary(!std::ranges::all_of(backups | std::views::reverse, &Backup::restore));
      throw;
    }
    data_.drop_temporary();
    remove_files(stale);
  }

  void replace(const fs::path& link, std::deque<Backup>& backups) {
    model_.temporary_path();
    if (!link.empty()) {
      backups.emplace_back(link);
      std::error_code error;
      fs::create_symlink(data_path_.file.lexically_relative(link.parent_path()), link, error);
      if (error) cannot_write(link, error.message());
    }
    if (is_taken(output_.file)) {
      interim().temporary_path();
      data_.add_second_name();
      backups.emplace_back(output_.file);
      interim().publish();
    }
    backups.emplace_back(data_path_.file);
    data_.publish();
    model_.publish();
  }

  TemporaryFile& interim() {
    if (!interim_) {
      auto file = std::make_unique<TemporaryFile>(output_);
      encode(*plan_, data_.temporary_path().lexically_relative(output_.file.parent_path()).string())
          .model.write_to(*file);
      interim_ = std::move(file);
    }
    return *interim_;
  }

  std::unique_ptr<const Plan> plan_;
  fs::path path_;
  OutputPath output_;
  std::vector<UsedFile> others_;
  std::string suffix_;
  DataPath data_path_;
  TemporaryFile model_;
  TemporaryFile data_;
  std::unique_ptr<TemporaryFile> interim_;
  std::uint64_t bytes_ = 0;
};

bool has_large_weight(const Plan& plan) {
  return std::ranges::any_of(plan.initializers(), [](const Value* value) { return can_be_external(*value->data); });
}

}  // namespace

std::unique_ptr<PendingFile> write_file(const Model& model, const fs::path& path, const WriteOptions& options) {
  const OutputPath output = resolve_output(path, options.others);
  if (!output.stream) refuse_data_file(path);
  auto plan = std::make_unique<const Plan>(model);
  if (!options.external_data || !has_large_weight(*plan)) {
    const Content whole = encode(*plan, {}).model;
    if (whole.size() <= largest_model) return std::make_unique<OneFile>(whole, path, output, options);
  }
  if (output.stream) cannot_write(path, "a model with external data needs a regular file");
  return std::make_unique<ModelAndData>(std::move(plan), path, output, options);
}

std::vector<std::byte> write_bytes(const Model& model, const WriteOptions& options) {
  const Content content = encode(Plan(model), {}).model;
  if (options.external_data || content.size() > largest_model) {
    throw ExportError(Diagnostic::write_failed,
                      "a model with external data, as any past 2 GiB, must be written to a file");
  }
  std::vector<std::byte> bytes(content.size());
  const Progress progress(options, content.size());
  content.write_to({[&](std::uint64_t offset, auto part) { std::ranges::copy(part, bytes.data() + offset); },
                    [&](std::uint64_t done) { progress.report(done); }});
  progress.report(content.size());
  return bytes;
}

}  // namespace opweave::impl
