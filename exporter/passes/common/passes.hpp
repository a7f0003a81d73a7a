// Every pass. pipeline.cpp has their order.
#pragma once

#include <opweave/opweave.hpp>

#include "core/plugins/registry.hpp"
#include "ir/legality/target.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

namespace optimizer { struct State; }

struct Lowered;

/// Runs a model on the next batch of the calibration data, and gives its outputs. None after the last batch.
using NextBatch = std::function<std::optional<std::vector<TensorPtr>>()>;
/// Loads a model as it is now. Both throw ExportError.
using Calibrate = std::function<NextBatch(const Model&)>;

struct PassContext {
  const Config& config;
  const Registry& registry;
  /// The PyTorch graph serves every opset, so its passes get the newest one with nothing denied.
  const Target& target;
  std::vector<Problem>& problems;
  const Callbacks& callbacks;
  /// What the optimizer's passes keep from one to the next.
  std::shared_ptr<optimizer::State> optimizer;
  /// For a pass on the ONNX graph that runs the packs' code: what the graph was lowered from, and what holds it.
  const Program* program = nullptr;
  Lowered* lowered = nullptr;
  /// Null unless the target defers nodes.
  Deferral* deferral = nullptr;
  /// Whether to record why each pattern and rewrite was not used.
  bool explains = false;
  /// Empty unless the config has calibration data.
  Calibrate calibrate;
};

/// `run` returns false only if it has left the graph as it was. It throws ExportError to end the export.
template <class Ir>
struct Pass {
  std::string_view name;
  bool (*run)(Ir&, PassContext&);
};

// On the PyTorch graph

/// Asks the weight source for the weights that the reader only declared, and checks their dtypes and shapes.
bool bind_weights(Program& program, PassContext& cx);
/// Gives every input its final type: the recorded one, with the sizes and dtypes that the config sets or names. What
/// the capture assumed about sizes becomes conditions that the model checks, or is dropped.
bool specialize_inputs(Program& program, PassContext& cx);
/// Applies `cut` and `expose`. The program is as it was read, with its writes.
bool select_outputs(Program& program, PassContext& cx);
/// Removes writes and aliases, and inlines the blocks that are merely applied. What the program leaves in its inputs
/// and weights becomes its updates. A program that records no types, as TorchScript, gets them on the way.
bool functionalize(Program& program, PassContext& cx);
/// Without `state_outputs`: forgets the updates.
bool drop_updates(Program& program, PassContext& cx);
/// Turns what a vmap does to one item into what it does to the whole batch.
bool vectorize(Program& program, PassContext& cx);
/// Notes on each node that ends a pattern what could replace it.
bool match_patterns(Program& program, PassContext& cx);

// On the ONNX graph

/// For `float16`: turns all bfloat16 into float32. It leaves casts that change nothing.
bool widen_bfloat16(Model& model, PassContext& cx);
/// Gives each attribute a subgraph of its own, so that a change to one reaches no other.
bool unshare_subgraphs(Model& model, PassContext& cx);
/// Drops the nodes and the optional outputs that nothing reads.
bool eliminate_dead_code(Model& model, PassContext& cx);
/// Makes all uses of equal constants read one.
bool merge_constants(Model& model, PassContext& cx);
/// Replaces what depends only on constants by its value, unless that inflates the file. It leaves dead nodes.
bool fold_constants(Model& model, PassContext& cx);
/// Simplifies nodes, fuses neighbours and merges equal nodes, in one walk. It leaves dead nodes.
bool canonicalize(Model& model, PassContext& cx);
/// Runs the packs' rewrites of the whole graph, such as quantization.
bool apply_graph_rewrites(Model& model, PassContext& cx);
/// Offers each node to the packs' rewrites, and leaves dead nodes.
bool apply_rewrites(Model& model, PassContext& cx);
/// For verification: replaces each operator of a vendor's domain by its expansion, if it has one.
bool expand_vendor_operators(Model& model, PassContext& cx);
/// Whether that pass would offer the node to an expansion.
bool is_vendor_operator(const Node& node, const Registry& registry);
/// Rewrites what the profile's runtime would compute wrongly. Optimizing the model again would undo that.
bool apply_workarounds(Model& model, PassContext& cx);
/// Gives the inputs and outputs the config's names.
bool rename_ports(Model& model, PassContext& cx);
/// For `float16`: stores and computes float32 as float16, except where the config or the range of values forbids it.
bool convert_to_float16(Model& model, PassContext& cx);
/// For `int32`: takes and gives int32 where the model has int64. Inside, nothing changes.
bool convert_ports_to_int32(Model& model, PassContext& cx);
/// Makes each output of a graph a value of its own that one of the graph's nodes computes, as ONNX requires.
bool separate_outputs(Model& model, PassContext& cx);
/// Gives each int8 weight a zero point of its own.
bool separate_zero_points(Model& model, PassContext& cx);
/// Adds the config's metadata and the packs' versions, and drops the functions that no node calls.
bool add_metadata(Model& model, PassContext& cx);
/// Rewrites the nodes that were made without the builder and that the profile denies, and takes the dtypes that are
/// only for the interface out of the model's inside.
bool legalize(Model& model, PassContext& cx);
/// Refuses a model that breaks the opset or the profile, and warns of integers that the toolchain would cut short.
bool check_legality(Model& model, PassContext& cx);
/// Moves the operators of ONNX that packs declare into its domain.
bool restore_standard_domain(Model& model, PassContext& cx);
/// Gives the outputs' dimensions the config's names.
bool rename_axes(Model& model, PassContext& cx);
/// Without `export_params`: takes the values of the weights that are inputs out of the model.
bool drop_weights(Model& model, PassContext& cx);
/// For `functions`: replaces the nodes of each such module by a call. No pass can look into it afterwards.
bool extract_functions(Model& model, PassContext& cx);

}  // namespace opweave::impl
