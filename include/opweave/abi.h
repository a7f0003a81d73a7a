/* The boundary between opweave and its plugins.
 *
 * A plugin exports one symbol, opw_pack_entry, and links nothing of opweave: the host hands it a table of functions.
 * The table, the structs that begin with their size, and the enumerations only grow at their ends.
 *
 * Memory: the host copies whatever it is given. What the host returns stays valid until the export ends.
 * Threads: callbacks of one plugin may run at the same time, each with its own context.
 */
#ifndef OPWEAVE_ABI_H
#define OPWEAVE_ABI_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this header is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPW_ABI_VERSION 2

#ifdef _WIN32
#define OPW_EXPORT __declspec(dllexport)
#else
#define OPW_EXPORT __attribute__((visibility("default")))
#endif

typedef struct opw_pack opw_pack;       /* A plugin that is registering its entries. */
typedef struct opw_context opw_context; /* One run of one callback. */

/* Unless it is OPW_OK, `message` says why. A callback returns the status, having set the message with `say`. */
typedef int32_t opw_status;
enum {
  OPW_OK = 0,
  OPW_DECLINED = 1, /* Not for these arguments or this target: the next candidate runs. */
  OPW_FAILED = 2    /* A fault in the plugin or, from a reader, in the file: the export stops. */
};

/* Element types carry ONNX's TensorProto numbers. */
typedef int32_t opw_dtype;
enum {
  OPW_UNDEFINED = 0,
  OPW_F32 = 1,
  OPW_U8 = 2,
  OPW_I8 = 3,
  OPW_U16 = 4,
  OPW_I16 = 5,
  OPW_I32 = 6,
  OPW_I64 = 7,
  OPW_BOOLEAN = 9,
  OPW_F16 = 10,
  OPW_F64 = 11,
  OPW_U32 = 12,
  OPW_U64 = 13,
  OPW_C64 = 14,
  OPW_C128 = 15,
  OPW_BF16 = 16,
  OPW_F8E4M3FN = 17,
  OPW_F8E4M3FNUZ = 18,
  OPW_F8E5M2 = 19,
  OPW_F8E5M2FNUZ = 20,
  /* In memory an element of these two takes a byte, as one of OPW_U8 and OPW_I8 does. The writer packs them. */
  OPW_U4 = 21,
  OPW_I4 = 22
};

typedef int32_t opw_kind;
enum {
  OPW_NONE = 0,
  OPW_BOOL = 1,    /* as.i */
  OPW_INT = 2,     /* as.i */
  OPW_FLOAT = 3,   /* as.f */
  OPW_COMPLEX = 4, /* as.items: two floats */
  OPW_STRING = 5,  /* as.text, `count` bytes. Devices, layouts and memory formats are strings, spelt as in Python. */
  OPW_DTYPE = 6,   /* as.i */
  OPW_LIST = 7,    /* as.items, `count` of them */
  OPW_TUPLE = 8,   /* the same; a callback with several results returns one */
  OPW_DICT = 9,    /* the same, keys and values in turn */
  /* The rest are handles, in as.i. */
  OPW_SIZE = 10,           /* An integer that is known only at run time, as an expression of sizes. */
  OPW_NUMBER = 11,         /* A float or a bool that is known only at run time. As OPW_TENSOR it has rank 0. */
  OPW_TENSOR = 12,         /* A tensor of the ONNX graph. */
  OPW_COMPLEX_TENSOR = 13, /* As OPW_TENSOR it is real, with a last axis of size 2. */
  OPW_SEQUENCE = 14,       /* An ONNX sequence of tensors. */
  OPW_GRAPH = 15,          /* An ONNX subgraph, from close_graph. */
  OPW_SOURCE = 16,         /* A value of the source program: what readers make, and traits and patterns see. */
  OPW_BLOCK = 17,          /* A subgraph of the source program. */
  OPW_TYPE = 18            /* From make_type. */
};

typedef struct opw_value {
  opw_kind kind;
  uint32_t count;
  union {
    int64_t i;
    double f;
    const char* text;
    const struct opw_value* items;
  } as;
} opw_value;

typedef struct opw_type {
  uint32_t size;
  opw_kind kind; /* OPW_TENSOR, OPW_SEQUENCE (of such tensors), OPW_SIZE, OPW_NUMBER, or OPW_NONE if unknown */
  opw_dtype dtype;
  opw_value shape;   /* A list of OPW_INT, OPW_SIZE or OPW_NONE (unknown); OPW_NONE if the rank is unknown. */
  opw_value strides; /* Likewise, in elements. Only source values have them. */
  opw_value offset;  /* Into the storage, in elements. */
  opw_value value;   /* What an OPW_SIZE equals, if that is known. */
} opw_type;

/* Every callback has this shape. What it stores in `result` must have passed through `keep`, or come from the host. */
typedef opw_status (*opw_callback)(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result);

typedef int32_t opw_entry_kind;
enum {
  /* text: a schema in PyTorch's syntax. `Tensor(a)` marks a view, `Tensor(a!)` a write. */
  OPW_ENTRY_OPERATOR = 0,
  /* Lowers the source operator `name` from opset `since` on. The callback gets every argument in the schema's order.
   * `number` is how many it reads, or -1 for all: the rule is passed over unless the rest have their defaults. */
  OPW_ENTRY_RULE = 1,
  /* Replaces the ONNX operator `name` where the target lacks or denies it. The callback gets its inputs. */
  OPW_ENTRY_EXPANSION = 2,
  /* From `since` on, older rules of the source operator `name` do not run. text: why. */
  OPW_ENTRY_BLACKLIST_SOURCE = 3,
  /* From `since` on, older rules may not emit the ONNX operator `name`. text: why. */
  OPW_ENTRY_BLACKLIST_ONNX = 4,
  /* The change to the ONNX operator `name` at opset `since` leaves older rules right. */
  OPW_ENTRY_HARMLESS = 5,
  /* Makes this an opset pack, which covers opsets `since` to `number`. */
  OPW_ENTRY_COVERS = 6,
  /* The ONNX domain `name`, at version `since`. */
  OPW_ENTRY_DOMAIN = 7,
  /* An operator of the domain `name`. text: "Op(T x, T? bias, *, float alpha=1) -> T where T: f16 f32".
   * The callback gets the inputs, and returns the type of each output. With "ai.onnx" for `name`, it is one of ONNX's
   * own that is new or changed at opset `since`, and that the host's onnx library does not know. */
  OPW_ENTRY_TARGET_OPERATOR = 8,
  /* Before a rule of `name` runs, the parameters in `text` become tensors of one dtype. number: opw_promotion. */
  OPW_ENTRY_PROMOTION = 9,
  /* Rules of `name` get 16-bit floats as float32, and their float32 results are narrowed again. */
  OPW_ENTRY_COMPUTES_IN_FLOAT32 = 10,
  /* For programs that record no types. The callback gets source arguments and returns each result's type. It may
   * instead return the results themselves, made of its arguments, as for taking a list apart: the node then goes. */
  OPW_ENTRY_INFER = 11,
  /* The callback gets source arguments and says whether the result of `name` shares memory with its first argument.
   * If it declines, the result may share memory with any argument, and a write that would tell is refused.
   * For several results it may instead list, for each, the (view operator, [its arguments after the first]) that gives
   * that result alone. */
  OPW_ENTRY_ALIASES = 12,
  /* text: the operator that puts the view `name` back, called as (base, new view, the view's other arguments...).
   * weave::undo_alias says that the view is its base itself. */
  OPW_ENTRY_INVERSE = 13,
  /* The callback gets source arguments and returns (functional operator, [names of written arguments]), or none if
   * nothing is written. That operator returns its own results, if any, then the new values. With a `name` such as
   * "aten::" it serves all undeclared operators of that namespace, and gets no arguments but OPW_ABOUT_ARGUMENTS.
   * A third item may name parameters of that operator that take the dtype of the first written tensor: a dtype that is
   * left out is set, and a tensor is widened. */
  OPW_ENTRY_TWIN = 14,
  /* `name` merely applies a block. The callback gets source arguments and returns (block, [operands]), or
   * (block, [operands], adapter, setting): each node's arguments then pass through the operator
   * adapter(str op, Any[] arguments, Any setting) -> Any[].
   * In a program that records no types it may instead say how the node steers: "branches" for the arguments
   * (condition, block, block), "loops" for (count, condition, body, carried values...), or "raises".
   * The nodes of a vmap say "enters batch" and "leaves batch", and one that only asserts something says "checks". */
  OPW_ENTRY_INLINE = 15,
  /* The callback gets the source arguments of a node `name`, walks back with OPW_ABOUT_PRODUCER, and returns
   * (operator, [arguments], [source values]). If a rule takes that operator, its results replace the node's own and
   * then the listed values. */
  OPW_ENTRY_PATTERN = 16,
  /* The callback gets (path or none, program name or none, whether the file's code may run) and builds the source
   * program. It declines other formats. */
  OPW_ENTRY_READER = 17,
  /* The callback gets (model path, {input name: array}) and returns {output name: array}.
   * An array is (dtype, [sizes], bytes as a string), and a sequence is a list of arrays. If `since` is 2 or more, three
   * further arguments follow: whether the runtime's optimizer is on, an integer that names a session, and a dict of
   * session options, in which "libraries" lists the paths of kernel libraries. Calls with one integer share the loaded
   * model, until a call with none for the inputs closes it. */
  OPW_ENTRY_VERIFIER = 18,
  /* text: the profile `name`, in YAML. */
  OPW_ENTRY_PROFILE = 19,
  /* From opset `since` on, the callback sees each node of the ONNX operator `name` in the optimized graph. It gets the
   * node's inputs, looks around with OPW_ABOUT_PRODUCER and OPW_ABOUT_USES, and returns values that replace the node's
   * outputs. If it declines, what it has emitted is rolled back.
   * With "*" for `name` it runs once, before the other rewrites, and gets ([the main graph's nodes], [those of all
   * subgraphs], {name: output}). It changes the graph with rewrite_nodes. If it declines, the export is refused. */
  OPW_ENTRY_REWRITE = 20,
  /* The plugin has an option `name`. number: OPW_BOOL, OPW_INT, OPW_FLOAT or OPW_STRING. text: its default. */
  OPW_ENTRY_OPTION = 21,
  /* text: the plugin's version. */
  OPW_ENTRY_VERSION = 22,
  /* A model of opset `since` or higher needs at least the IR version `number`. */
  OPW_ENTRY_IR_VERSION = 23,
  /* The callback gets (source, [names]) and returns {name: weight} for those that it has, each made with source_storage
   * and source_value. It declines a source of another kind. */
  OPW_ENTRY_WEIGHTS = 24
};

typedef int32_t opw_promotion;
enum {
  OPW_PROMOTE_COMMON = 0,     /* PyTorch's result_type. */
  OPW_PROMOTE_ARITHMETIC = 1, /* The same, but a number that 16-bit floats cannot hold is applied in float32. */
  OPW_PROMOTE_FLOATING = 2    /* As arithmetic, with float32 for integers and bools. */
};

typedef struct opw_entry {
  uint32_t size;
  opw_entry_kind kind;
  const char* name;
  const char* text;
  int32_t since;
  int32_t number;
  opw_callback callback;
  void* data;
  void (*release)(void* data); /* Called once, before the plugin is unloaded. May be null. */
  const char* file;            /* Where the callback is written: a string literal, or null. */
  int32_t line;
} opw_entry;

/* Questions for `about`. The first six concern the current source node, and take no subject. With a tensor as the
 * subject, OPW_ABOUT_NAME gives a weight's name, and OPW_ABOUT_MODULE_PATH the module that computes the tensor. */
typedef int32_t opw_question;
enum {
  OPW_ABOUT_OPERATOR = 0,
  OPW_ABOUT_NAME = 1,
  OPW_ABOUT_MODULE_PATH = 2,
  OPW_ABOUT_METADATA = 3,   /* a dict of strings */
  OPW_ABOUT_ARGUMENTS = 4,  /* a dict, as the program wrote them, of source values; none if another rule is calling */
  OPW_ABOUT_RESULTS = 5,    /* a list of source values, with none for a result that nothing uses; likewise */
  OPW_ABOUT_ATTRIBUTES = 6, /* a dict: those of the ONNX node that is being expanded or inferred */
  OPW_ABOUT_OUTPUTS = 7,    /* how many outputs that node has */
  OPW_ABOUT_ELEMENTS = 8,   /* subject: a tensor. A flat list if it is small and known at export, else none. */
  OPW_ABOUT_BOUNDS = 9,     /* subject: a size. (lowest, highest), with the limits of int64 for no bound. */
  OPW_ABOUT_PRODUCER = 10, /* subject: a source value. (operator, [arguments in schema order], result index) or none. */
  OPW_ABOUT_BLOCK = 11,    /* subject: a block. ([inputs], [outputs]) as source values. */
  OPW_ABOUT_HAS_RULE = 12, /* subject: a source operator's name. */
  OPW_ABOUT_INPUT_SIZE = 13, /* for readers: the length of the input in bytes. */
  OPW_ABOUT_WORKAROUND = 14, /* subject: a name. Whether the profile lists it under `workarounds`. */
  /* For rewrites. subject: a tensor. A list with a node for each use, which has an empty operator for an output of a
   * graph. A node is (operator, [inputs], [outputs], {attributes}), and so is a tensor's OPW_ABOUT_PRODUCER, which
   * rules may ask too. For a list of source values, a rule gets every node that depends on them, in the program's
   * order, as (operator, [all that it reads], [results]). */
  OPW_ABOUT_USES = 15,
  OPW_ABOUT_IS_CONSTANT = 16, /* subject: a tensor. Whether it is a weight or another constant, of any size. */
  OPW_ABOUT_OPTION = 17,      /* subject: the name of one of the plugin's options. Its value. */
  OPW_ABOUT_CANCELLED = 18    /* For a callback that takes long: whether the host wants the export to end. */
};

typedef int32_t opw_size_op;
enum {
  OPW_SIZE_ADD = 0,
  OPW_SIZE_MUL = 1,
  OPW_SIZE_FLOOR_DIV = 2, /* Python's // */
  OPW_SIZE_MOD = 3,       /* Python's % */
  OPW_SIZE_MIN = 4,
  OPW_SIZE_MAX = 5,
  OPW_SIZE_OF_TENSOR = 6, /* The one element of the integer tensor `a`. */
  OPW_SIZE_BROADCAST = 7  /* `b` where `a` is 1, else `a`. */
};

typedef int32_t opw_speech;
enum {
  OPW_SAY_REASON = 0, /* Why the callback is about to decline or fail. */
  OPW_SAY_WARNING = 1 /* For the report. Dropped if the rule is rolled back. */
};

/* Bytes that weights are cut from. They are read when the model is written, not before. */
typedef struct opw_storage {
  uint32_t size;
  int32_t has_crc32;
  uint32_t crc32;
  const char* name;
  uint64_t length;
  uint64_t offset; /* Where they start in the input, if `read` is null. */
  /* Returns null, or a message that lives as long as `data`. May be called from several threads. */
  const char* (*read)(void* data, uint64_t offset, void* out, uint64_t length);
  void* data;
  void (*release)(void* data);
} opw_storage;

typedef struct opw_source_node {
  uint32_t size;
  const char* op; /* "aten::add.Tensor"; the default overload has no suffix. */
  const char* name;
  opw_value arguments; /* A dict. An empty name binds by position. */
  opw_value results;   /* A list of source values, lists of them, and none. */
  opw_value metadata;  /* A dict of strings. The host reads "module", "file", "line" and "code". */
} opw_source_node;

typedef int32_t opw_role;
enum {
  /* `value` is the next input, called `name`. If `other` is true, the sizes that it shares with earlier inputs are
   * equal by definition, as those of a cache are, and the model does not check them. */
  OPW_ROLE_INPUT = 0,
  OPW_ROLE_OUTPUT = 1,  /* `value`, a source value or a number, is the next output. `name` may be empty. */
  OPW_ROLE_UPDATE = 2,  /* `value` is the new value of the input or weight `other`. */
  OPW_ROLE_EXAMPLE = 3, /* `value`, a weight or a number, is an example for the input or the symbol `other`. */
  /* `name` is a guard: a Python expression, such as "x.shape[1] <= 100", that the capture assumed. Other text is shown
   * as a warning. `value` is true if the user's code raised it, false if an operator did, and none if that is unknown.
   * `other` may be a dict with its "file", "line" and "code". */
  OPW_ROLE_ASSUMPTION = 4,
  OPW_ROLE_METADATA = 5, /* The string `value` describes the program, under the key `name`. */
  OPW_ROLE_WEIGHT = 6    /* `value` is the weight `name`, whose bytes an OPW_ENTRY_WEIGHTS has to supply. */
};

typedef struct opw_api {
  uint32_t size;
  uint32_t version;

  opw_status (*add)(opw_pack* pack, const opw_entry* entry);

  /* For every callback. */
  void (*say)(opw_context* cx, opw_speech what, const char* text);
  const char* (*message)(opw_context* cx);
  opw_status (*keep)(opw_context* cx, opw_value value, opw_value* out);
  opw_status (*about)(opw_context* cx, opw_question question, opw_value subject, opw_value* out);
  opw_status (*type_of)(opw_context* cx, opw_value value, opw_type* out);
  opw_status (*make_type)(opw_context* cx, const opw_type* type, opw_value* out);
  opw_status (*size_op)(opw_context* cx, opw_size_op op, opw_value a, opw_value b, opw_value* out);

  /* For rules and expansions. */
  /* Appends the ONNX node `op` ("Relu", "com.microsoft::Gelu"). A number or a list of numbers among the inputs becomes
   * a tensor of the dtype that the schema implies; none leaves an input out. In a rewrite, an empty `op` stands for the
   * operator and the attributes of the current node. */
  opw_status (*emit)(opw_context* cx, const char* op, opw_value inputs, opw_value attributes, size_t outputs,
                     opw_value* out);
  /* The same for an operator that no pack declares, of a domain at `version`. Nothing about it is checked. `types`
   * lists its outputs' types, and `out` gets the list of outputs. */
  opw_status (*emit_opaque)(opw_context* cx, const char* op, int32_t version, opw_value inputs, opw_value attributes,
                            opw_value types, opw_value* out);
  /* Runs the rules of a source operator, with a list of arguments and a dict of more. */
  opw_status (*call)(opw_context* cx, const char* op, opw_value arguments, opw_value keywords, opw_value* out);
  /* A number, or nested lists of them, as a tensor. With OPW_UNDEFINED the dtype is bool, int64 or float32. */
  opw_status (*to_tensor)(opw_context* cx, opw_value value, opw_dtype dtype, opw_value* out);
  /* A constant from its elements' bytes, in row-major order. */
  opw_status (*constant)(opw_context* cx, opw_dtype dtype, opw_value shape, const void* bytes, opw_value* out);
  /* Declares sizes of a tensor that inference could not find. */
  opw_status (*assume_shape)(opw_context* cx, opw_value tensor, opw_value shape);
  /* Lowers a block in place, and gives the list of its outputs. */
  opw_status (*lower_block)(opw_context* cx, opw_value block, opw_value arguments, opw_value* out);
  /* Nodes emitted between these two form a subgraph. `types` lists its inputs' types, and `out` gets the inputs.
   * Closing with none for `outputs` abandons it. */
  opw_status (*open_graph)(opw_context* cx, opw_value types, opw_value* out);
  opw_status (*close_graph)(opw_context* cx, opw_value outputs, opw_value* out);

  /* For readers. */
  /* The input may be a file or memory. A storage's callback may keep `cx` for this one function. */
  opw_status (*read_input)(opw_context* cx, uint64_t offset, void* out, uint64_t length);
  /* The range is what the capture assumed. It is no bound of the symbol. */
  opw_status (*source_symbol)(opw_context* cx, const char* name, int64_t lowest, int64_t highest, opw_value* out);
  opw_status (*source_storage)(opw_context* cx, const opw_storage* storage, int64_t* out);
  /* With a storage other than -1 the value is a weight, cut from it as the type says. */
  opw_status (*source_value)(opw_context* cx, const char* name, const opw_type* type, int64_t storage, opw_value* out);
  opw_status (*source_node)(opw_context* cx, const opw_source_node* node);
  /* Nodes added between these two form a block. It may use the values of the blocks around it. */
  opw_status (*open_block)(opw_context* cx);
  opw_status (*close_block)(opw_context* cx, opw_value inputs, opw_value outputs, opw_value* out);
  opw_status (*source_role)(opw_context* cx, opw_role role, const char* name, opw_value value, opw_value other);

  /* Since version 2. */
  /* For rules: the result is right only where `condition` holds, so a run outside it is to fail. A condition is a bool,
   * known at export or at run time, or a comparison of sizes such as the tuple ("<=", a, b). `text` says it in words,
   * and may be empty for a comparison. */
  opw_status (*require)(opw_context* cx, opw_value condition, const char* text);
  /* For rules: PyTorch's shape function for this operator makes a comparison of sizes, given as for `require`. With
   * `must_hold` it raises an error unless that is true. A guard that this explains is no condition of the model. */
  opw_status (*compares)(opw_context* cx, opw_value comparison, int32_t must_hold);
  /* `roll_back` undoes all that the callback has emitted, required and warned of since `mark` gave `point`. */
  opw_status (*mark)(opw_context* cx, opw_value* point);
  opw_status (*roll_back)(opw_context* cx, opw_value point);

  /* Gives the elements of a constant of any size, converted to `dtype`, with its axes in `order` (a list, or none).
   * `out` may be read after the callback has returned, until the caller releases it. */
  opw_status (*read_constant)(opw_context* cx, opw_value tensor, opw_dtype dtype, opw_value order, opw_storage* out);
  /* A constant that is cut from `storage` as `type` says, and has its name. The storage's callback computes the bytes
   * when the model is written. A message from it continues the sentence "the weight 'NAME' ". */
  opw_status (*lazy_constant)(opw_context* cx, const opw_storage* storage, const opw_type* type, opw_value* out);

  /* For a rewrite of the whole graph. */
  /* Calls `callback` with each node in turn. It returns the values that replace the node's outputs, or none. */
  opw_status (*rewrite_nodes)(opw_context* cx, opw_callback callback, void* data);
  /* Loads the main graph, as it is now, into the verifier's runtime, with a list of tensors as its outputs. `out` gets
   * a number for run_session, or none if the user gave no calibration data. */
  opw_status (*open_session)(opw_context* cx, opw_value tensors, opw_value* out);
  /* Runs it on the next batch of that data. `out` gets a list with each tensor's elements, as float32 in a string, or
   * none after the last batch. They stay valid only until this session's next run. */
  opw_status (*run_session)(opw_context* cx, opw_value session, opw_value* out);
  /* Adds a figure to the report. `subject`, such as a weight's name, may be empty. `value` is a number, or a constant
   * of one element, which is read only after the model is written. */
  opw_status (*metric)(opw_context* cx, const char* name, const char* subject, opw_value value);
} opw_api;

typedef struct opw_plugin {
  uint32_t size;
  uint32_t needs_version; /* The OPW_ABI_VERSION that it was built against. */
  const char* name;
  /* Adds the entries. Returns null, or a message that outlives the call. */
  const char* (*describe)(const opw_api* api, opw_pack* pack);
} opw_plugin;

/* The one symbol that a plugin exports. */
OPW_EXPORT const opw_plugin* opw_pack_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
