// A stand-in for the parts of gtest, OpTester and ONNX Runtime's public API that an export uses.
// It computes nothing. It logs what a test sets up, and answers each run from a script on stdin.
//
// The signatures, and OpTester's own comparison, follow base_tester.h, base_tester.cc and
// checkers.cc in ONNX Runtime's test/unittest_util. stand_in.py has the other end.
#pragma once
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

enum ONNXTensorElementDataType {
#define TYPE(name) ONNX_TENSOR_ELEMENT_DATA_TYPE_##name
  TYPE(UNDEFINED), TYPE(FLOAT), TYPE(UINT8), TYPE(INT8), TYPE(UINT16), TYPE(INT16), TYPE(INT32),
  TYPE(INT64), TYPE(STRING), TYPE(BOOL), TYPE(FLOAT16), TYPE(DOUBLE), TYPE(UINT32), TYPE(UINT64),
  TYPE(COMPLEX64), TYPE(COMPLEX128), TYPE(BFLOAT16), TYPE(FLOAT8E4M3FN), TYPE(FLOAT8E4M3FNUZ),
  TYPE(FLOAT8E5M2), TYPE(FLOAT8E5M2FNUZ), TYPE(UINT4), TYPE(INT4), TYPE(FLOAT4E2M1),
  TYPE(FLOAT8E8M0), TYPE(UINT2), TYPE(INT2),
};

namespace stand_in {

using Dims = std::vector<int64_t>;
using Strings = std::vector<std::string>;
using Settings = std::unordered_map<std::string, std::string>;

struct Shape {
  Dims dims;
  Shape(std::initializer_list<int64_t> lengths) : dims(lengths) {}
  Shape() = default;
  bool operator==(const Shape& other) const { return dims == other.dims; }
  int64_t Size() const {
    int64_t size = 1;
    for (int64_t length : dims) size *= length;
    return size;
  }
};

// A crash, which no test can catch, and an error of the public API.
struct Crash {};
struct Refusal {};

// `parts` has each string, or else all the bytes.
struct Tensor {
  int type = 0;
  stand_in::Shape shape;
  Strings parts;
  int32_t GetElementType() const { return type; }
  const stand_in::Shape& Shape() const { return shape; }
  const void* DataRaw() const { return parts[0].data(); }
  template <class T> const T* Data() const { return parts.data(); }
};

// `action` is "returns", "refuses", "crashes", "falls-back" or "scribbles", which is on the feeds.
struct Reply {
  std::string action;
  std::vector<Tensor> outputs;
};

inline bool failed;
inline std::vector<Reply> script;
inline size_t runs;

inline void Put(int64_t number) { std::printf(" %lld", static_cast<long long>(number)); }
inline void Put(const std::string& bytes) {
  std::printf(" x");
  for (unsigned char each : bytes) std::printf("%02x", each);
}
inline void Put(const Dims& dims) {
  Put(dims.size());
  for (int64_t each : dims) Put(each);
}
inline void Put(const Tensor& tensor) {
  Put(tensor.type);
  Put(tensor.shape.dims);
  Put(tensor.parts.size());
  for (const auto& each : tensor.parts) Put(each);
}
template <class... T> void Log(const char* event, const T&... values) {
  std::printf("%s", event);
  (Put(values), ...);
  std::puts("");
}

inline std::string Word() {
  std::string word;
  for (int c; (c = std::getchar()) > ' ';) word += static_cast<char>(c);
  return word;
}
inline int64_t Number() { return std::stoll(Word()); }
inline Tensor ReadTensor() {
  Tensor tensor;
  tensor.type = Number();
  for (auto left = Number(); left--;) tensor.shape.dims.push_back(Number());
  for (auto left = Number(); left--;) {
    const std::string hex = Word();
    std::string bytes;
    for (size_t at = 1; at < hex.size(); at += 2) bytes += std::stoi(hex.substr(at, 2), nullptr, 16);
    tensor.parts.push_back(bytes);
  }
  return tensor;
}

// The last reply also answers all further runs.
inline const Reply& Next(bool forbids_fallback) {
  const Reply& reply = script[runs < script.size() ? runs : script.size() - 1];
  ++runs;
  if (reply.action == "crashes") throw Crash();
  if (reply.action == "refuses" || (reply.action == "falls-back" && forbids_fallback)) throw Refusal();
  return reply;
}

struct Test {
  static inline const Test* last;
  const Test* previous = last;
  void (*body)();
  explicit Test(void (*function)()) : body(function) { last = this; }
};

// Each request is a test's number, counted from the last, and a script.
inline int Main() {
  for (std::string number; !(number = Word()).empty();) {
    const Test* test = Test::last;
    for (int left = std::stoi(number); left--;) test = test->previous;
    script.assign(Number(), Reply());
    for (Reply& reply : script) {
      reply.action = Word();
      for (auto left = Number(); left--;) reply.outputs.push_back(ReadTensor());
    }
    failed = false, runs = 0;
    try {
      test->body();
    } catch (...) {
      failed = true;
    }
    Log(failed ? "failed" : "passed");
  }
  return 0;
}

struct Failure {
  Failure() { failed = true; }
  void operator<<(const char*) {}
};

template <int mantissa, int bias> struct Half {
  uint16_t bits;
  static Half FromBits(uint16_t value) { return {value}; }
  float ToFloat() const {
    const int exponent = (bits & 0x7fff) >> mantissa, fraction = bits & ((1 << mantissa) - 1);
    const float size = exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
        : std::ldexp(float(fraction + (exponent ? 1 << mantissa : 0)), (exponent ? exponent : 1) - bias - mantissa);
    return bits >> 15 ? -size : size;
  }
};
template <int code> struct Float8 {
  struct Tag {};
  static Tag FromBits() { return {}; }
  Float8(unsigned char value, Tag) : bits(value) {}
  unsigned char bits;
};
template <int code> struct Packed {
  explicit Packed(std::byte value) : bits(value) {}
  std::byte bits;
};
using Float16 = Half<10, 15>;
using BFloat16 = Half<7, 127>;

template <class T> constexpr int kType = 0;
template <int code> constexpr int kType<Float8<code>> = code;
template <int code> constexpr int kType<Packed<code>> = code;
#define IS(cpp, name) template <> constexpr int kType<cpp> = TYPE(name)
IS(float, FLOAT); IS(double, DOUBLE); IS(Float16, FLOAT16); IS(BFloat16, BFLOAT16); IS(bool, BOOL);
IS(int8_t, INT8); IS(int16_t, INT16); IS(int32_t, INT32); IS(int64_t, INT64); IS(std::string, STRING);
IS(uint8_t, UINT8); IS(uint16_t, UINT16); IS(uint32_t, UINT32); IS(uint64_t, UINT64);

inline size_t BitsOf(int type) {
  switch (type) {
    case TYPE(UINT2): case TYPE(INT2): return 2;
    case TYPE(UINT4): case TYPE(INT4): case TYPE(FLOAT4E2M1): return 4;
    case TYPE(UINT16): case TYPE(INT16): case TYPE(FLOAT16): case TYPE(BFLOAT16): return 16;
    case TYPE(UINT32): case TYPE(INT32): case TYPE(FLOAT): return 32;
    case TYPE(UINT64): case TYPE(INT64): case TYPE(DOUBLE): case TYPE(COMPLEX64): return 64;
    case TYPE(COMPLEX128): return 128;
    default: return 8;
  }
}

// OpTester's comparison of one output. A tolerance below 0 was not set.
inline bool Agrees(const Tensor& expected, const Tensor& actual, double absolute, double relative) {
  if (expected.type != actual.type || !(expected.shape == actual.shape)) return false;
  const int type = expected.type;
  double usual_absolute, usual_relative;
  switch (type) {
    case TYPE(DOUBLE): usual_absolute = 1e-5, usual_relative = 1e-5; break;
    case TYPE(FLOAT): usual_absolute = 1e-5, usual_relative = 1e-4; break;
    case TYPE(FLOAT16): usual_absolute = 0.0025, usual_relative = 0.001; break;
    case TYPE(BFLOAT16): usual_absolute = 0.02, usual_relative = 0.01; break;
    default: return expected.parts == actual.parts;
  }
  const auto at = [type](const Tensor& tensor, int64_t i) -> double {
    const void* data = tensor.DataRaw();
    return type == TYPE(DOUBLE) ? static_cast<const double*>(data)[i]
        : type == TYPE(FLOAT) ? static_cast<const float*>(data)[i]
        : type == TYPE(FLOAT16) ? static_cast<const Float16*>(data)[i].ToFloat()
        : static_cast<const BFloat16*>(data)[i].ToFloat();
  };
  for (int64_t i = 0; i < expected.shape.Size(); ++i) {
    const double want = at(expected, i), got = at(actual, i);
    const double tolerance = (absolute < 0 ? usual_absolute : absolute) +
                             (relative < 0 ? usual_relative : relative) * std::abs(want);
    const bool is_near = std::isnan(want) ? std::isnan(got) || type == TYPE(BFLOAT16)
        : std::isinf(want) ? got == want
        : std::isinf(got) && type == TYPE(FLOAT) ? want == FLT_MAX
        : std::abs(got - want) <= tolerance;
    if (!is_near) return false;
  }
  return true;
}

}  // namespace stand_in

#define TEST(suite, name) \
  static void name(); \
  static const stand_in::Test name##Entry(name); \
  static void name()
#define ADD_FAILURE() stand_in::Failure()
#define EXPECT_TRUE(a) if (!(a)) stand_in::failed = true
#define EXPECT_FALSE(a) EXPECT_TRUE(!(a))
#define EXPECT_EQ(a, b) EXPECT_TRUE((a) == (b))
#define EXPECT_GE(a, b) EXPECT_TRUE((a) >= (b))
#define EXPECT_LE(a, b) EXPECT_TRUE((a) <= (b))
#define ASSERT_TRUE(a) if (!(a)) return void(stand_in::failed = true)
#define ASSERT_EQ(a, b) ASSERT_TRUE((a) == (b))
#define ASSERT_NE(a, b) ASSERT_TRUE((a) != (b))

struct OrtValue {
  stand_in::Tensor tensor;
  template <class T> const T& Get() const { return tensor; }
};

namespace onnxruntime {

using stand_in::BFloat16;
using stand_in::Tensor;
using TensorShape = stand_in::Shape;
using MLFloat16 = stand_in::Float16;
using Float8E4M3FN = stand_in::Float8<TYPE(FLOAT8E4M3FN)>;
using Float8E4M3FNUZ = stand_in::Float8<TYPE(FLOAT8E4M3FNUZ)>;
using Float8E5M2 = stand_in::Float8<TYPE(FLOAT8E5M2)>;
using Float8E5M2FNUZ = stand_in::Float8<TYPE(FLOAT8E5M2FNUZ)>;
using Int4x2 = stand_in::Packed<TYPE(INT4)>;
using UInt4x2 = stand_in::Packed<TYPE(UINT4)>;
using Int2x4 = stand_in::Packed<TYPE(INT2)>;
using UInt2x4 = stand_in::Packed<TYPE(UINT2)>;

enum class TransformerLevel { Default, Level1, Level2, Level3, Level4, MaxLevel = Level4 };
struct Status {
  bool IsOK() const { return true; }
};
struct ConfigOptions {
  bool forbids_fallback = false;
  Status AddConfigEntry(const char* key, const char* value) {
    forbids_fallback |= !std::strcmp(key, "session.disable_cpu_ep_fallback") && *value == '1';
    return {};
  }
};
struct SessionOptions {
  TransformerLevel graph_optimization_level = TransformerLevel::Level3;
  ConfigOptions config_options;
};
struct IExecutionProvider {
  const char* name;
};

namespace test {

using Provider = std::unique_ptr<IExecutionProvider>;
inline Provider DefaultCpuExecutionProvider() { return Provider(new IExecutionProvider{"CPUExecutionProvider"}); }
inline Provider DefaultCudaExecutionProvider() { return Provider(new IExecutionProvider{"CUDAExecutionProvider"}); }

// It has no kExpectFailure, under which the real one passes without reaching a kernel.
class OpTester {
 public:
  using Lengths = std::initializer_list<int64_t>;

  OpTester(const std::string& op, int opset, const std::string& = "") { stand_in::Log("op", op, opset); }
  void AddAttribute(std::string name, int64_t value) { stand_in::Log("int", name, value); }
  void AddAttribute(std::string name, float value) {
    int32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    stand_in::Log("float", name, int64_t{bits});
  }
  void AddAttribute(std::string name, std::string value) { stand_in::Log("text", name, value); }
  void AddAttribute(std::string name, stand_in::Dims value) { stand_in::Log("ints", name, value); }

  template <class T>
  void AddInput(const char* name, Lengths dims, std::initializer_list<T> values, bool is_initializer = false) {
    Add(is_initializer ? "initializer" : "input", name, kType<T>, dims, values.begin(), values.size());
  }
  template <class T> void AddOptionalInputEdge() { stand_in::Log("omitted"); }
  template <class T> void AddOptionalOutputEdge() { stand_in::Log("omitted-output"); }
  template <class T> void AddOutput(const char* name, Lengths dims, std::initializer_list<T> values) {
    expected_.push_back(Add("output", name, kType<T>, dims, values.begin(), values.size()));
  }
  // A call must pick the overloads above, though these are there too.
  template <class T> void AddInput(const char*, Lengths, const std::vector<T>&, bool = false);
  template <class T> void AddInput(const char*, Lengths, const T*, size_t, bool = false);
  template <class T> void AddOutput(const char*, Lengths, const std::vector<T>&);

  void SetOutputTolerance(float absolute, float relative = -1.0f) { absolute_ = absolute, relative_ = relative; }
  void SetCustomOutputVerifier(void (*verifier)(const std::vector<OrtValue>&, const std::string&)) {
    verifier_ = verifier;
  }
  OpTester& Config(const SessionOptions& options) { return options_ = options, *this; }
  OpTester& ConfigEp(Provider&& provider) { return stand_in::Log("provider", provider->name), *this; }

  void RunWithConfig() {
    stand_in::Log("level", static_cast<int>(options_.graph_optimization_level));
    std::vector<OrtValue> fetches;
    for (const Tensor& each : stand_in::Next(options_.config_options.forbids_fallback).outputs) {
      fetches.push_back({each});
    }
    // A verifier takes the place of every check, that of the shape too.
    if (verifier_) return verifier_(fetches, "");
    for (size_t n = 0; n < expected_.size(); ++n) {
      EXPECT_TRUE(stand_in::Agrees(expected_[n], fetches[n].tensor, absolute_, relative_));
    }
  }

 private:
  template <class T> static constexpr int kType = stand_in::kType<T>;

  static Tensor Add(const char* event, const char* name, int type, Lengths dims, const void* values, size_t count) {
    Tensor tensor{type, dims, {}};
    if (type == TYPE(STRING)) {
      const auto* strings = static_cast<const std::string*>(values);
      tensor.parts.assign(strings, strings + count);
    } else {
      tensor.parts.emplace_back(count ? static_cast<const char*>(values) : "", count * ((stand_in::BitsOf(type) + 7) / 8));
    }
    stand_in::Log(event, name, tensor);
    return tensor;
  }

  std::vector<Tensor> expected_;
  double absolute_ = -1, relative_ = -1;
  void (*verifier_)(const std::vector<OrtValue>&, const std::string&) = nullptr;
  SessionOptions options_;
};

}  // namespace test
}  // namespace onnxruntime

#define ORT_TSTR(text) text
enum GraphOptimizationLevel { ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_ALL = 4 };

namespace Ort {

using Exception = stand_in::Refusal;
using Float16_t = stand_in::Float16;
using BFloat16_t = stand_in::BFloat16;
struct AllocatorWithDefaultOptions {};
struct RunOptions {};

struct Value {
  mutable stand_in::Tensor tensor;
  static Value CreateTensor(AllocatorWithDefaultOptions, const int64_t* dims, size_t rank, ONNXTensorElementDataType type) {
    Value value;
    value.tensor.type = type;
    value.tensor.shape.dims.assign(dims, dims + rank);
    const size_t size = value.GetElementCount();
    if (type == TYPE(STRING)) value.tensor.parts.resize(size);
    else value.tensor.parts.emplace_back((size * stand_in::BitsOf(type) + 7) / 8, '\0');
    return value;
  }
  const Value& GetTensorTypeAndShapeInfo() const { return *this; }
  int GetElementType() const { return tensor.type; }
  stand_in::Dims GetShape() const { return tensor.shape.dims; }
  size_t GetElementCount() const { return tensor.shape.Size(); }
  size_t GetTensorSizeInBytes() const { return tensor.parts[0].size(); }
  const void* GetTensorRawData() const { return tensor.DataRaw(); }
  void* GetTensorMutableRawData() { return tensor.parts[0].data(); }
  std::string GetStringTensorElement(size_t i) const { return tensor.parts.at(i); }
  char* GetResizedStringTensorElementBuffer(size_t i, size_t size) {
    return tensor.parts[i].resize(size), tensor.parts[i].data();
  }
};

struct ConstEpDevice {
  std::string name;
  const char* EpName() const { return name.c_str(); }
};
struct Env {
  std::string registered;
  void RegisterExecutionProviderLibrary(const char* name, const std::string& path) {
    registered = name;
    stand_in::Log("library", path);
  }
  std::vector<ConstEpDevice> GetEpDevices() const { return {{"CPUExecutionProvider"}, {registered}}; }
};
struct CUDAProviderOptions {
  stand_in::Settings settings;
  void Update(const stand_in::Settings& values) { settings = values; }
  const CUDAProviderOptions& operator*() const { return *this; }
};

struct SessionOptions : onnxruntime::ConfigOptions {
  void SetGraphOptimizationLevel(GraphOptimizationLevel level) { stand_in::Log("level", level); }
  SessionOptions& DisableCpuMemArena() { return stand_in::Log("no-arena"), *this; }
  SessionOptions& DisableMemPattern() { return *this; }
  void AppendExecutionProvider(const std::string& name, const stand_in::Settings& settings) {
    stand_in::Log("provider", name);
    for (const auto& [key, value] : settings) stand_in::Log("option", key, value);
  }
  void AppendExecutionProvider_CUDA_V2(const CUDAProviderOptions& cuda) {
    AppendExecutionProvider("CUDAExecutionProvider", cuda.settings);
  }
  void AppendExecutionProvider_V2(Env&, const std::vector<ConstEpDevice>& devices, const stand_in::Settings& settings) {
    for (const auto& each : devices) AppendExecutionProvider(each.name, settings);
  }
};

struct Session {
  bool forbids_fallback;
  Session(Env&, const void* model, size_t size, const SessionOptions& options) : forbids_fallback(options.forbids_fallback) {
    stand_in::Log("model", std::string(static_cast<const char*>(model), size));
  }
  std::vector<Value> Run(const RunOptions&, const char* const* inputs, const Value* feeds, size_t input_count,
                         const char* const* outputs, size_t output_count) {
    for (size_t n = 0; n < input_count; ++n) stand_in::Log("input", inputs[n], feeds[n].tensor);
    for (size_t n = 0; n < output_count; ++n) stand_in::Log("fetch", outputs[n]);
    const auto& reply = stand_in::Next(forbids_fallback);
    if (reply.action == "scribbles") feeds[0].tensor.parts[0][0] ^= 1;
    std::vector<Value> fetches;
    for (const auto& each : reply.outputs) fetches.push_back({each});
    return fetches;
  }
};

}  // namespace Ort
