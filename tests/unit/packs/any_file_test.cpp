#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <opweave/opweave.hpp>
#include <sstream>
#include <thread>

#include "tests/fuzz/targets.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

std::string content_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

fs::path tests_folder() { return fs::path(OPWEAVE_SOURCE_DIR) / "tests"; }
fuzz::Targets targets() { return fuzz::Targets(load_plugin(fs::path(OPWEAVE_PLUGIN_DIR) / "pt2.so")); }

/// A target that refused everything would find nothing.
TEST(Fuzzing, EachTargetTakesAGoodInput) {
  const fuzz::Targets all = targets();
  const fs::path samples = tests_folder() / "samples/torch-2.6.0";
  const std::string old_archive = content_of(samples / "cond.pt2");
  EXPECT_TRUE(all.run("archive", old_archive));
  const std::string header = R"({"w":{"dtype":"F16","shape":[2],"data_offsets":[0,4]}})";
  EXPECT_TRUE(all.run("safetensors", fuzz::little_endian(header.size(), 8) + header + "wwww"));
  EXPECT_FALSE(all.run("safetensors", fuzz::little_endian(header.size(), 8) + header + "www"));
  EXPECT_TRUE(all.run("graph", fuzz::tiny_program(R"({"as_int":3})")));
  EXPECT_TRUE(all.run("size", "Add(Symbol('s0', integer=True), Integer(1))"));
  EXPECT_TRUE(all.run("pickle", old_archive.substr(old_archive.find("\x80\2"))));
  EXPECT_TRUE(all.run("schema", "aten::relu(Tensor self) -> Tensor"));
  EXPECT_TRUE(all.run("npz", content_of(samples / "cond.npz")));
}

/// Each file's name starts with its target.
TEST(Fuzzing, WhatItOnceFoundIsHarmless) {
  const fuzz::Targets all = targets();
  for (const fs::directory_entry& file : fs::directory_iterator(tests_folder() / "fuzz/found")) {
    const std::string name = file.path().filename();
    EXPECT_NO_THROW(std::ignore = all.run(name.substr(0, name.find('-')), content_of(file))) << name;
  }
}

/// The preset "threads" runs this under ThreadSanitizer.
TEST(Threads, ConcurrentExportsGiveIdenticalBytes) {
  const fs::path folder = testing::TempDir() + "opweave-threads-" + std::to_string(getpid());
  fs::create_directory(folder);
  // A weight that is large enough for the writer to use threads of its own.
  std::ofstream(folder / "large.pt2", std::ios::binary) << fuzz::zip({
      {"archive_format", "pt2"},
      {"models/model.json", fuzz::tiny_program(R"({"as_int":3})")},
      {"data/weights/0", std::string(6'000'000, 'w')},
      {"data/weights/model_weights_config.json", fuzz::weight_table(1'500'000)},
  });
  const fs::path samples = tests_folder() / "samples/torch-2.13.0";
  const std::vector<fs::path> models{folder / "large.pt2", samples / "cond.pt2", samples / "conv_bn.pt2",
                                     samples / "slice_assign.pt2"};
  Catalog catalog;
  catalog.scan(OPWEAVE_PLUGIN_DIR);
  const std::array exporters{Exporter(catalog, {.opset = 11}), Exporter(catalog, {.opset = 18})};

  std::array<std::string, 4> outputs;
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      threads.emplace_back([&, i] {
        for (const fs::path& model : models) {
          EXPECT_TRUE(exporters[i % 2].run(model, folder / std::to_string(i)).ok()) << model;
          outputs[i] += content_of(folder / std::to_string(i));
        }
      });
    }
  }
  EXPECT_TRUE(outputs[0] == outputs[2] && outputs[1] == outputs[3] && outputs[0] != outputs[1]);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace opweave::impl
