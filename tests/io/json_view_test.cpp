#include "text/json_view.hpp"

#include <random>

#include "support/support.hpp"
#include "text/json_text.hpp"

namespace tenter::test {

TEST_CASE("a JSON view reads what is there and takes the rest as empty") {
  const FlatJson parsed{
      R"({"a":1,"list":[{"a":"x\ny"},[5],"\u6c49"],"a":2.0,"half":0.5,"\u0062":"c"})"};
  const JsonView root = parsed.root();

  CHECK(root["a"].integer() == 2);
  CHECK(!root["half"].integer());
  CHECK(root["b"].text() == "c");
  CHECK(root["list"].front()["a"].text() == "x\ny");
  Strings texts;
  for (const JsonView element : root["list"]) texts.emplace_back(element.text());
  CHECK(texts == Strings{"", "", "汉"});
  CHECK(!root["none"]["deeper"].front().exists());
  CHECK(!root.front().exists());
  CHECK(!root["list"]["a"].exists());
}

TEST_CASE("a JSON view has the nesting limit of all other JSON") {
  const auto nested = [](std::size_t depth) {
    return repeat("{\"a\":", depth) + "0" + repeat("}", depth);
  };
  CHECK(is_json_object(nested(max_json_depth)));
  CHECK(!is_json_object(nested(max_json_depth + 1)));
  CHECK(!is_json_object(nested(100'000)));
}

TEST_CASE("a JSON view agrees with the DOM on damaged texts") {
  const std::string original = R"({"id":"a\"b\\","n":[0,-1,1e3,18446744073709551615,true,null,{}],)"
                               R"("\t":{"汉":"\ud83d\ude00","":[[],""]},"long":")" +
                               repeat("line\\n", 1000) + R"("} )";
  const std::string_view alphabet = "{}[]\",:\\u0 e.-\n\xE6";
  std::mt19937 random{GENERATE(1U, 2U)};
  int valid = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = original;
    const std::size_t place = random() % 2 == 0 ? random() % 130 : text.size() - 1 - random() % 8;
    text.replace(place, random() % 3, random() % 2, alphabet[random() % alphabet.size()]);
    CAPTURE(text.substr(0, 140), text.substr(text.size() - 10));

    boost::system::error_code invalid;
    if (has_infinity(json::parse(text, invalid))) continue;
    const auto expected = parse_object(text);
    const FlatJson parsed{text};
    REQUIRE(parsed.root().is_object() == expected.has_value());
    REQUIRE(parsed.root().to_object() == expected.value_or(json::object{}));
    valid += expected ? 1 : 0;
  }
  CHECK(valid > 500);
  CHECK(valid < 2500);
}

}  // namespace tenter::test
