#include "loop/structured_output.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "async/blocking.hpp"
#include "core/schema.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

/// What lies between the first fence's line and the last fence.
std::string_view fenced_part(std::string_view text) {
  constexpr std::string_view fence = "```";
  const std::size_t start = text.find('\n', text.find(fence));
  const std::size_t end = text.rfind(fence);
  return start < end ? text.substr(start, end - start) : "";
}

StructuredOutput read_now(std::string_view answer, const json::value& schema) {
  boost::system::error_code error;
  json::value value = json::parse(answer, error);
  if (error) value = json::parse(fenced_part(answer), error);
  if (error || has_infinity(value)) return {.problem = "The answer is not one valid JSON value."};
  const std::string problem = Schema::bounded(schema).problem_with(value);
  if (!problem.empty()) return {.problem = "The answer does not fit the schema:" + problem};
  StructuredOutput output;
  output.value.emplace(std::move(value));
  return output;
}

}  // namespace

std::string output_instructions(const json::value& schema) {
  return "When you have finished, answer with one JSON value and no other text. It must fit this "
         "JSON Schema: " +
         json::serialize(schema);
}

Task<StructuredOutput> read_output(std::string_view answer, const json::value& schema) {
  return slow_blocking([answer, &schema] { return read_now(answer, schema); });
}

}  // namespace tenter
