# All that the ONNX schemas allow, whether or not a runtime has a kernel for it.
source: the ONNX operator schemas
version: "1.22"
tested: false
opsets: 9-
