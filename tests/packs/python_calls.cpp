// Builds a program with a prim::PythonOp, which no file can hold. The input's text is the function's name.
#include <opweave/reader.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "python_calls") {
  pack.op("python::Negate(Tensor x) -> Tensor").rule(since(9), [](Context&, Value x) { return -x; });
  add_reader(pack, "python_calls", [](Reader& reader, const ReadRequest&) {
    std::string name(reader.input_bytes().size(), '\0');
    reader.input_bytes().read(0, std::as_writable_bytes(std::span(name)));
    const Arg x = reader.value("x", {.dtype = f32, .shape = Args{2}});
    const Arg y = reader.value("y", {});
    reader.input("x", x);
    reader.node({"prim::PythonOp", "call", {{"", name}, {"", x}}, {y}});
    reader.output("y", y);
  });
}
