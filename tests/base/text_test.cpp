#include "tensan/base/text/json_writer.h"

#include <gtest/gtest.h>

#include "tensan/base/text/unicode.h"

namespace tensan::internal {
namespace {

using namespace std::string_view_literals;

std::string sample_json(JsonWriter::Style style) {
  StringWriter out;
  JsonWriter json(out, style);
  json.object([&] {
    json.member_if_set("none", 0);
    json.key("empty").array([] {});
    json.key("list").array([&] {
      json.value(1.5);
      json.object([&] { json.member("yes", true); });
    });
    json.member_if_set("count", -2);
  });
  return out.take();
}

TEST(JsonWriter, NestsOnOneLineOrIndented) {
  EXPECT_EQ(sample_json(JsonWriter::Style::kOneLine),
            R"({"empty":[],"list":[1.5,{"yes":true}],"count":-2})");
  EXPECT_EQ(sample_json(JsonWriter::Style::kIndented),
            "{\n \"empty\": [],\n \"list\": [\n  1.5,\n  {\n   \"yes\": true\n  }\n ],\n "
            "\"count\": -2\n}");
}

TEST(JsonWriter, MakesAnyBytesAValidString) {
  StringWriter out;
  JsonWriter(out).value("\"\\\n\0\xc3\xa9\xff\xed\xa0"sv);
  EXPECT_EQ(out.take(), "\"\\\"\\\\\\n\\u0000\xc3\xa9\\ufffd\\ufffd\\ufffd\"");
}

TEST(Unicode, KeepsACutCharacterForTheNextPiece) {
  std::string_view bytes = "a\0\x3d\xd8\x00\xde\x3d\xd8"sv;
  std::string text;
  ASSERT_EQ(append_as_utf8(bytes, encoding_of(bytes), text), 0);
  EXPECT_EQ(text, "a\xf0\x9f\x98\x80");
  EXPECT_EQ(bytes, "\x3d\xd8");
}

TEST(Unicode, GoesOnAfterAUnitThatIsNoCharacter) {
  std::string_view bytes = "\0a\xdc\0\0b"sv;
  std::string text;
  ASSERT_EQ(append_as_utf8(bytes, encoding_of(bytes), text), 0);
  EXPECT_EQ(text, "a\0b"sv);
}

}  // namespace
}  // namespace tensan::internal
