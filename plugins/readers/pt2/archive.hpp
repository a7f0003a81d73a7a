// The three layouts of a .pt2 file, behind one interface.
#pragma once

#include <list>
#include <variant>

#include "json.hpp"
#include "plugins/common/zip/limits.hpp"
#include "torch_save.hpp"

namespace opweave::pt2 {

using namespace common;

class Archive {
 public:
  /// Declines a file that is no .pt2. `program` chooses among several, and may be empty.
  Archive(const Region& bytes, std::string_view program);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() = default;

  [[nodiscard]] JsonDocument program() const { return json(paths_.program); }
  /// A file that the user added when saving.
  [[nodiscard]] std::optional<std::string> extra_file(std::string_view name) const;
  /// A parameter, buffer or constant, by its qualified name; or why it cannot be read. With `attributes`, the tensor
  /// that such a weight wraps.
  std::variant<SavedTensor, WithoutData, Failed> weight(std::string_view name, AttributePath attributes = {});
  /// The pair (args, kwargs), or null if it was not saved.
  const TorchSave* example_inputs();

 private:
  /// Weights and constants are each either one pickle, or a folder of raw storages with a table.
  struct Collection {
    std::string pickle;
    std::string folder;
    std::string table;
  };
  struct Paths {
    std::string program;
    std::array<Collection, 2> collections;
    std::string examples;
    std::string extras;
  };

  [[nodiscard]] JsonDocument json(const std::string& name) const { return {zip_.read(name, most_json_bytes), name}; }
  const TorchSave* torch_save(const std::string& name);
  SavedTensor wrapped_tensor(const std::string& member, AttributePath attributes, const std::string& what);
  void list_weights(const Collection& collection);

  Zip zip_;
  Paths paths_;
  std::list<JsonDocument> tables_;
  std::map<const Member*, TorchSave> saves_;
  std::map<std::string_view, std::function<SavedTensor(AttributePath, const std::string& what)>> weights_;
  bool listed_ = false;
};

}  // namespace opweave::pt2
