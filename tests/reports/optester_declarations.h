// Just enough declarations to compile an exported case, with the signatures that ONNX Runtime's
// test/unittest_util/base_tester.h gives OpTester's methods.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#define TEST(suite, name) void suite##_##name()
#define ASSERT_EQ(a, b) (void)((a) == (b))
#define ASSERT_NE(a, b) (void)((a) != (b))
#define EXPECT_TRUE(a) (void)bool(a)
#define ASSERT_STATUS_OK(a) (a).IsOK()
extern const char* const kOrtSessionOptionsDisableCPUEPFallback;

namespace onnxruntime {
#define HALF(name) struct name { static name FromBits(uint16_t); }
#define BYTE(name) struct name { struct Tag {}; static Tag FromBits(); name(unsigned char, Tag); }
#define PACKED(name) struct name { explicit name(std::byte); }
HALF(MLFloat16);
HALF(BFloat16);
BYTE(Float8E4M3FN);
BYTE(Float8E4M3FNUZ);
BYTE(Float8E5M2);
BYTE(Float8E5M2FNUZ);
PACKED(Int4x2);
PACKED(UInt4x2);
PACKED(Int2x4);
PACKED(UInt2x4);

struct Status { bool IsOK() const; };
struct ConfigOptions { Status AddConfigEntry(const char*, const char*); };
struct SessionOptions { ConfigOptions config_options; };
struct IExecutionProvider {};
struct TensorShapeVector {};
struct TensorShape {
  explicit TensorShape(const std::vector<int64_t>&);
  bool operator==(const TensorShape&) const;
};
struct Tensor {
  const TensorShape& Shape() const;
  const void* DataRaw() const;
  template <class T> const T* Data() const;
};
struct OrtValue { template <class T> const T& Get() const; };

namespace test {
std::unique_ptr<IExecutionProvider> DefaultCpuExecutionProvider(bool arena = true);
std::unique_ptr<IExecutionProvider> DefaultCudaExecutionProvider();

struct OpTester {
  using Dims = std::variant<std::vector<int64_t>, TensorShapeVector>;
  enum class ExpectResult { kExpectSuccess, kExpectFailure };
  OpTester(const char* op, int opset);
  template <class T> void AddAttribute(std::string name, T value);
  template <class T> void AddInput(const char*, const Dims&, std::initializer_list<T>, bool = false);
  template <class T> void AddInput(const char*, const Dims&, const std::vector<T>&, bool = false);
  template <class T> void AddOptionalInputEdge();
  template <class T> void AddOutput(const char*, const Dims&, std::initializer_list<T>);
  template <class T> void AddOutput(const char*, const Dims&, const std::vector<T>&);
  void SetOutputTolerance(float absolute, float relative = -1.0f);
  void SetCustomOutputVerifier(std::function<void(const std::vector<OrtValue>&, const std::string&)>);
  OpTester& Config(const SessionOptions&);
  OpTester& Config(ExpectResult, const std::string&);
  OpTester& ConfigEp(std::unique_ptr<IExecutionProvider>&&);
  void RunWithConfig();
};
}  // namespace test
}  // namespace onnxruntime
