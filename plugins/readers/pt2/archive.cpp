#include "archive.hpp"

#include "enums.hpp"
#include "host_copy.hpp"

namespace opweave::pt2 {
namespace {

constexpr std::string_view old_program = "serialized_exported_program.json";

Zip open_zip(const Region& bytes) {
  std::optional<Zip> zip = Zip::open(bytes);
  if (!zip) decline("it is not a whole zip archive");
  return std::move(*zip);
}

std::string choose_program(const Zip& zip, const std::vector<std::string>& programs, std::string_view wanted) {
  if (programs.empty() && !zip.list("data/aotinductor/").empty()) {
    fail(
        "this is an AOTInductor package, which holds compiled code but no graph; save the exported program with "
        "torch.export.save instead");
  }
  if (programs.empty()) {
    fail(
        "this .pt2 archive holds no program, as happens when torch.export.save fails; look for its error, and save "
        "again");
  }
  if (wanted.empty() && programs.size() == 1) return programs.front();
  if (std::ranges::find(programs, wanted) != programs.end()) return std::string(wanted);
  std::string names;
  for (const std::string& name : programs) names += (names.empty() ? "" : ", ") + in_quotes(name);
  fail((wanted.empty() ? "the archive holds several programs" : "the archive has no program " + in_quotes(wanted)) +
       "; choose one of " + names + " with --program");
}

std::vector<std::string> programs_in(const Zip& zip) {
  constexpr std::string_view extension = ".json";
  std::vector<std::string> names;
  for (const std::string& file : zip.list("models/")) {
    if (file.ends_with(extension)) names.push_back(file.substr(0, file.size() - extension.size()));
  }
  return names;
}

Ints static_sizes(const Json& list) {
  Ints sizes;
  for (const Json& size : list.items()) sizes.push_back(size["as_int"].integer());
  if (sizes.size() > most_rank) over_limit("a tensor's rank", most_rank);
  return sizes;
}

WeightLayout layout_of(const Json& meta) {
  return {dtype_of_number(meta["dtype"].integer()), static_sizes(meta["sizes"]), static_sizes(meta["strides"]),
          meta["storage_offset"]["as_int"].integer()};
}

/// `sharing` has the table's entries for the same member.
SavedTensor raw_tensor(const Zip& zip, const std::string& folder, const Json& entry, const std::vector<Json>& sharing,
                       const std::string& what) {
  const std::optional<Json> meta = entry.find("tensor_meta");
  if (!meta) fail(what + " is not a tensor");
  if (const auto pickled = entry.find("use_pickle"); pickled && pickled->truth()) refuse_subclass(what);
  if ((*meta)["layout"].integer() != strided_layout) refuse_sparse(what);
  const Member* member = zip.find(folder + std::string(entry["path_name"].text()));
  if (member == nullptr) refuse_missing(what);
  WeightLayout layout = layout_of(*meta);
  if (member->size == 0 && std::ranges::count(layout.shape, 0) == 0) refuse_without_data(what);
  const std::optional<Json> device = meta->find("device");
  if (!device || device->text_of("type") == "cpu") return {&zip, member, std::move(layout)};

  if (sharing.size() > most_sharing_weights)
    over_limit("the number of weights in one GPU storage", most_sharing_weights);
  std::vector<WeightLayout> layouts;
  layouts.reserve(sharing.size());
  for (const Json& other : sharing) layouts.push_back(layout_of(other["tensor_meta"]));
  std::optional<WeightLayout> saved = layout_in_host_copy(layout, layouts, member->size);
  if (!saved) {
    fail(what +
         " is a view of GPU memory that torch.export.save did not save; move the model to the CPU, and export "
         "it again");
  }
  return {&zip, member, std::move(*saved)};
}

}  // namespace

Archive::Archive(const Region& bytes, std::string_view program) : zip_(open_zip(bytes)) {
  if (zip_.enter_folder_of("archive_format")) {
    if (!zip_.read("archive_format", mebibyte).starts_with("pt2")) decline("its archive format is not pt2");
    if (zip_.find("archive_version") != nullptr && !zip_.read("archive_version", mebibyte).starts_with('0')) {
      fail("the archive's layout is newer than this opweave knows; update opweave, or save with an older PyTorch");
    }
    check_byte_order(zip_);
    const std::string name = choose_program(zip_, programs_in(zip_), program);
    const auto collection = [&](const std::string& kind) {
      const std::string folder = "data/" + kind + "/";
      return Collection{folder + name + ".pt", folder, folder + name + "_" + kind + "_config.json"};
    };
    paths_ = {"models/" + name + ".json",
              {collection("weights"), collection("constants")},
              "data/sample_inputs/" + name + ".pt",
              "extra/"};
  } else if (zip_.enter_folder_of(old_program)) {
    choose_program(zip_, {"model"}, program);
    paths_ = {std::string(old_program),
              {Collection{"serialized_state_dict.pt"}, Collection{"serialized_constants.pt"}},
              "serialized_example_inputs.pt",
              "extra_files/"};
  } else {
    decline("it is a zip archive, but not one that torch.export.save wrote");
  }
}

std::optional<std::string> Archive::extra_file(std::string_view name) const {
  const std::string path = paths_.extras + std::string(name);
  return zip_.find(path) != nullptr ? std::optional(zip_.read(path, most_json_bytes)) : std::nullopt;
}

std::variant<SavedTensor, WithoutData, Failed> Archive::weight(std::string_view name, AttributePath attributes) {
  if (!std::exchange(listed_, true)) {
    for (const Collection& collection : paths_.collections) list_weights(collection);
  }
  const std::string what = "the weight " + in_quotes(name);
  try {
    const auto found = weights_.find(name);
    if (found == weights_.end()) refuse_missing(what);
    return found->second(attributes, what);
  } catch (const WithoutData& empty) {
    return empty;
  } catch (const Failed& failed) {
    return failed;
  }
}

const TorchSave* Archive::example_inputs() { return torch_save(paths_.examples); }

const TorchSave* Archive::torch_save(const std::string& name) {
  const Member* member = zip_.find(name);
  if (member == nullptr || member->size == 0) return nullptr;
  const auto found = saves_.find(member);
  return &(found != saves_.end() ? found : saves_.try_emplace(member, zip_.nested(*member)).first)->second;
}

SavedTensor Archive::wrapped_tensor(const std::string& member, AttributePath attributes, const std::string& what) {
  const TorchSave* save = torch_save(member);
  if (save == nullptr) refuse_missing(what);
  return save->inner_tensor(save->root(), attributes, what);
}

void Archive::list_weights(const Collection& collection) {
  if (!collection.table.empty() && zip_.find(collection.table) != nullptr) {
    const JsonDocument& table = tables_.emplace_back(zip_.read(collection.table, most_json_bytes), collection.table);
    std::map<std::string_view, std::shared_ptr<std::vector<Json>>> by_member;
    for (const Json::Member& entry : table.root().members_of("config")) {
      auto& sharing = by_member[entry.value.text_of("path_name")];
      if (!sharing) sharing = std::make_shared<std::vector<Json>>();
      sharing->push_back(entry.value);
      weights_.emplace(entry.key, [this, &collection, json = entry.value, sharing](AttributePath attributes,
                                                                                   const std::string& what) {
        if (!attributes.empty())
          return wrapped_tensor(collection.folder + std::string(json["path_name"].text()), attributes, what);
        return raw_tensor(zip_, collection.folder, json, *sharing, what);
      });
    }
  } else if (const TorchSave* save = torch_save(collection.pickle)) {
    const Pickled& dict = save->root().as(Pickled::Kind::dict);
    for (std::size_t i = 0; i < dict.items.size(); i += 2) {
      weights_.emplace(dict[i].text, [save, &dict, i](AttributePath attributes, const std::string& what) {
        return save->inner_tensor(dict[i + 1], attributes, what);
      });
    }
  }
}

}  // namespace opweave::pt2
