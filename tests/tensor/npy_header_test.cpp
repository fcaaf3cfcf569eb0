// The header's grammar. Whole files are tested against NumPy, in tests/cli.

#include "tensan/tensor/npy_header.h"
#include "tests/support/errors.h"

namespace tensan::internal {
namespace {

TEST(NpyHeader, ReadsWhatOtherWritersProduce) {
  for (const char* text : {"{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }    \n",
                           R"({"shape":(2,3,),"fortran_order":True,"descr":"f4"})",
                           "{u'descr': u'=f4',\r\n 'fortran_order': True, 'shape': (2L, 3L)}"}) {
    const NpyHeader header = parse_npy_header(text);
    EXPECT_EQ(to_string(header.spec), "float32(2, 3)") << text;
    EXPECT_TRUE(header.fortran_order);
  }
}

TEST(NpyHeader, ReadsWhatItWrites) {
  for (const DType dtype : kAllDTypes) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{4, 1, 2}}) {
      const TensorSpec spec = {dtype, shape};
      EXPECT_TRUE(parse_npy_header(format_npy_header(spec)).spec == spec);
    }
  }
}

TEST(NpyHeader, EveryTruncationIsAnError) {
  const std::string text = format_npy_header({DType::kInt64, {10, 20}});
  for (size_t length = 0; length < text.size(); ++length) {
    EXPECT_ERROR(parse_npy_header(text.substr(0, length)), "malformed header");
  }
}

TEST(NpyHeader, NamesTheCause) {
  EXPECT_ERROR(parse_npy_header("{'descr': '<f4', 'shape': ()}"), "it has no 'fortran_order'");
  EXPECT_ERROR(parse_npy_header("{'colour': 1}"), "unknown key 'colour'");
  EXPECT_ERROR(parse_npy_header("{'descr': '<u2'}"), "dtype uint16 is not supported");
  EXPECT_ERROR(parse_npy_header("{'descr': ''}"), "dtype '' is not supported");
  EXPECT_ERROR(parse_npy_header("{'shape': (-1,)}"), "negative extent");
  EXPECT_ERROR(parse_npy_header("{'shape': (99999999999999999999,)}"), "overflows");
  EXPECT_ERROR(parse_npy_header("{'shape': " + std::string(100000, '(')), "expected an integer");
  EXPECT_ERROR(parse_npy_header("{} x"), "expected nothing more");
}

}  // namespace
}  // namespace tensan::internal
