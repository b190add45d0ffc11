#include "core/schema.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <map>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <re2/re2.h>
#include <valijson/adapters/boost_json_adapter.hpp>
#include <valijson/constraint_builder.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "async/scope_exit.hpp"
#include "core/bounded_schema.hpp"
#include "core/interned.hpp"
#include "core/schema_errors.hpp"
#include "text/json_text.hpp"

namespace tenter {
namespace {

using valijson::adapters::Adapter;
using valijson::adapters::BoostJsonAdapter;

constexpr std::size_t max_explained_errors = 50;
constexpr const char* too_slow =
    "The schema refers to itself without end, or is too slow to check.";

std::uintptr_t stack_position() {
  return std::bit_cast<std::uintptr_t>(__builtin_frame_address(0));
}

/// valijson gives a constraint nothing of its caller's, so each thread has one of these.
struct ValidationBudget {
  struct Exceeded : std::runtime_error {
    Exceeded() : runtime_error{too_slow} {}
  };
  static constexpr std::uintptr_t max_stack_bytes = std::uintptr_t{1} << 20U;

  static ValidationBudget& current() {
    thread_local ValidationBudget budget;
    return budget;
  }

  [[nodiscard]] bool has_stack() const { return stack_position() + max_stack_bytes >= stack_start; }

  std::chrono::steady_clock::time_point deadline =
      std::chrono::steady_clock::now() + std::chrono::milliseconds{500};
  std::uintptr_t stack_start = stack_position();
  std::map<std::string, RE2> late_patterns;
};

/// valijson's own `pattern` uses `std::regex`, which overflows the stack on a long string.
class PatternConstraint final : public valijson::constraints::PolyConstraint {
 public:
  PatternConstraint(std::string text, bool is_late)
      : text_{std::move(text)},
        compiled_{is_late ? nullptr : std::make_shared<const RE2>(text_, RE2::Quiet)} {}

  bool validate(const Adapter& target, const std::vector<std::string>& context,
                valijson::ValidationResults* results) const override {
    if (!target.isString()) return true;
    const RE2& pattern = compiled_ ? *compiled_
                                   : ValidationBudget::current()
                                         .late_patterns.try_emplace(text_, text_, RE2::Quiet)
                                         .first->second;
    // What RE2 cannot express, such as a look-ahead, is left to the tool.
    if (!pattern.ok() || RE2::PartialMatch(target.getString(), pattern)) return true;
    if (results) results->pushError(context, "Must match the pattern " + text_);
    return false;
  }

 private:
  Constraint* cloneInto(void* memory) const override {
    return new (memory) PatternConstraint{*this};
  }
  [[nodiscard]] std::size_t sizeOf() const override { return sizeof(PatternConstraint); }

  std::string text_;
  std::shared_ptr<const RE2> compiled_;
};

class PatternBuilder final : public valijson::ConstraintBuilder {
 public:
  explicit PatternBuilder(bool is_late) : is_late_{is_late} {}

  [[nodiscard]] valijson::constraints::Constraint* make(const Adapter& pattern) const override {
    return new PatternConstraint{pattern.asString(), is_late_};
  }

 private:
  bool is_late_;
};

class Checkpoint final : public valijson::constraints::PolyConstraint {
 public:
  bool validate(const Adapter& /*target*/, const std::vector<std::string>& /*context*/,
                valijson::ValidationResults* /*results*/) const override {
    const ValidationBudget& budget = ValidationBudget::current();
    if (!budget.has_stack() || std::chrono::steady_clock::now() > budget.deadline)
      throw ValidationBudget::Exceeded{};
    return true;
  }

 private:
  Constraint* cloneInto(void* memory) const override { return new (memory) Checkpoint{*this}; }
  [[nodiscard]] std::size_t sizeOf() const override { return sizeof(Checkpoint); }
};

class CheckpointBuilder final : public valijson::ConstraintBuilder {
 public:
  [[nodiscard]] valijson::constraints::Constraint* make(const Adapter& /*value*/) const override {
    if (!ValidationBudget::current().has_stack())
      throw std::invalid_argument{"its references nest too deeply; flatten it"};
    return new Checkpoint;
  }
};

/// Removes every keyword that would reach `std::regex`.
void avoid_std_regex(json::value& node) {
  if (json::array* list = node.if_array()) std::ranges::for_each(*list, avoid_std_regex);
  json::object* schema = node.if_object();
  if (!schema) return;

  schema->erase("format");
  if (schema->erase("patternProperties") > 0) schema->erase("additionalProperties");
  if (const json::value* pattern = schema->if_contains("pattern")) {
    schema->insert_or_assign(pattern_keyword, json::value(*pattern));
    schema->erase("pattern");
  }
  // The keys of these are names, and may well be "pattern" or "format".
  constexpr std::array maps{"properties", "definitions", "$defs", "dependencies"};
  constexpr std::array data{"const", "default", "enum", "examples"};
  for (auto& member : *schema) {
    if (std::ranges::count(maps, member.key()) > 0 && member.value().is_object()) {
      for (auto& named : member.value().get_object()) avoid_std_regex(named.value());
    } else if (std::ranges::count(data, member.key()) == 0) {
      avoid_std_regex(member.value());
    }
  }
}

void make_whole_numbers_integers(json::value& value) {
  if (json::array* list = value.if_array())
    std::ranges::for_each(*list, make_whole_numbers_integers);
  if (json::object* object = value.if_object()) {
    for (auto& member : *object) make_whole_numbers_integers(member.value());
  }
  if (!value.is_double()) return;
  boost::system::error_code inexact;
  const auto integer = value.to_number<std::int64_t>(inexact);
  if (!inexact) value = integer;
}

json::value mended(const json::object& args) {
  json::value result = json::object{};
  for (const auto& [name, value] : args) {
    if (!value.is_null()) result.get_object().emplace(name, value);
  }
  make_whole_numbers_integers(result);
  return result;
}

bool fits(const valijson::Schema& schema, const json::value& value,
          valijson::ValidationResults* results = nullptr) {
  ValidationBudget::current() = {};
  const ScopeExit free_patterns{[] { ValidationBudget::current().late_patterns.clear(); }};
  try {
    return valijson::Validator{}.validate(schema, BoostJsonAdapter{value}, results);
  } catch (const ValidationBudget::Exceeded& exceeded) {
    if (results) (*results = {}).pushError({}, exceeded.what());
    return false;
  }
}

/// Whether it only repeats, for a larger part of the value, that a smaller one does not fit.
bool is_echo(const std::string& complaint) {
  return complaint.starts_with("Failed to validate") &&
         !complaint.starts_with("Failed to validate against exactly one");
}

std::string list_errors(const valijson::Schema& rules, std::string_view schema,
                        const json::value& value) {
  valijson::ValidationResults results;
  fits(rules, value, &results);
  std::vector<SchemaError> errors;
  for (const auto& error : results) {
    if (error.description == too_slow) return "\n- " + error.description;
    if (is_echo(error.description) || errors.size() == max_explained_errors) continue;
    SchemaError& added = errors.emplace_back(SchemaError{.description = error.description});
    for (const std::string& part : error.context) {
      if (part.starts_with('[')) added.path.push_back(part.substr(1, part.size() - 2));
    }
  }
  boost::system::error_code too_deep;
  return explain(errors, json::parse(schema, too_deep, {}, {.max_depth = 2 * max_json_depth}),
                 value);
}

std::shared_ptr<const valijson::Schema> compile(json::value schema) {
  ValidationBudget::current() = {};
  avoid_std_regex(schema);
  auto compiled = std::make_shared<valijson::Schema>();
  valijson::SchemaParser parser;
  // The parser owns these.
  parser.addConstraintBuilder(pattern_keyword, new PatternBuilder{false});
  parser.addConstraintBuilder(late_pattern_keyword, new PatternBuilder{true});
  parser.addConstraintBuilder(checkpoint_keyword, new CheckpointBuilder);
  try {
    parser.populateSchema(BoostJsonAdapter{schema}, *compiled);
  } catch (const std::exception& error) {
    throw std::invalid_argument{error.what()};
  }
  return compiled;
}

}  // namespace

struct Schema::Compiled {
  std::shared_ptr<const valijson::Schema> rules;
  /// For explaining errors, which is too rare to keep it parsed.
  InternedText text;
};

Schema::Schema(const json::value& schema) {
  const std::string text = json::serialize(schema);
  compiled_ = interned<Compiled>(text, [&] {
    return std::make_shared<const Compiled>(Compiled{compile(schema), InternedText{text}});
  });
}

Schema Schema::bounded(const json::value& schema) {
  return Schema(with_checkpoints(schema));
}

std::string Schema::problem_with(const json::value& value) const {
  return fits(*compiled_->rules, value)
             ? ""
             : list_errors(*compiled_->rules, compiled_->text.view(), value);
}

Schema::Finding Schema::check(json::object& args, Translation translate) const {
  json::value given = std::move(args);  // The adapter wants a value, and a copy could be large.
  const bool valid = fits(*compiled_->rules, given);
  args = std::move(given.get_object());
  if (valid) return {};

  json::value second_try = mended(args);
  if (translate) translate(second_try.get_object());
  if (!fits(*compiled_->rules, second_try))
    return {list_errors(*compiled_->rules, compiled_->text.view(), second_try)};
  args = std::move(second_try.get_object());
  return {.mended = true};
}

}  // namespace tenter
