#include "core/schema.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <map>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>
#include <valijson/adapters/boost_json_adapter.hpp>
#include <valijson/constraint_builder.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include <tenter/io/text.hpp>

#include "async/scope_exit.hpp"
#include "core/bounded_schema.hpp"
#include "core/interned.hpp"

namespace tenter {
namespace {

using valijson::adapters::Adapter;
using valijson::adapters::BoostJsonAdapter;

constexpr int max_reported_errors = 5;

std::uintptr_t stack_position() {
  return std::bit_cast<std::uintptr_t>(__builtin_frame_address(0));
}

/// valijson gives a constraint nothing of its caller's, so each thread has one of these.
struct Allowance {
  struct Spent : std::runtime_error {
    Spent() : runtime_error{"The schema refers to itself without end, or is too slow to check."} {}
  };
  static constexpr std::uintptr_t max_stack_bytes = std::uintptr_t{1} << 20U;

  static Allowance& current() {
    thread_local Allowance allowance;
    return allowance;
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
                                   : Allowance::current()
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
    const Allowance& allowance = Allowance::current();
    if (!allowance.has_stack() || std::chrono::steady_clock::now() > allowance.deadline)
      throw Allowance::Spent{};
    return true;
  }

 private:
  Constraint* cloneInto(void* memory) const override { return new (memory) Checkpoint{*this}; }
  [[nodiscard]] std::size_t sizeOf() const override { return sizeof(Checkpoint); }
};

class CheckpointBuilder final : public valijson::ConstraintBuilder {
 public:
  [[nodiscard]] valijson::constraints::Constraint* make(const Adapter& /*value*/) const override {
    if (!Allowance::current().has_stack())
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
  Allowance::current() = {};
  const ScopeExit free_patterns{[] { Allowance::current().late_patterns.clear(); }};
  try {
    return valijson::Validator{}.validate(schema, BoostJsonAdapter{value}, results);
  } catch (const Allowance::Spent& spent) {
    if (results) (*results = {}).pushError({}, spent.what());
    return false;
  }
}

std::string list_errors(const valijson::Schema& schema, const json::value& value) {
  valijson::ValidationResults results;
  fits(schema, value, &results);
  std::string text;
  int count = 0;
  for (const auto& error : results) {
    if (error.description.starts_with("Failed to validate against")) continue;  // only an echo
    if (++count > max_reported_errors) break;
    text += "\n- ";
    for (const std::string& part : error.context) {
      if (part != "<root>") text += preview(part) + ' ';
    }
    text += preview(error.description, 300);
  }
  return text.empty() ? "\n- They do not fit the schema." : text;
}

std::shared_ptr<const valijson::Schema> compile(json::value schema) {
  Allowance::current() = {};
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
};

Schema::Schema(const json::value& schema)
    : compiled_{interned<Compiled>(json::serialize(schema), [&] {
        return std::make_shared<const Compiled>(Compiled{compile(schema)});
      })} {}

Schema Schema::bounded(const json::value& schema) {
  return Schema(with_checkpoints(schema));
}

std::string Schema::problem_with(const json::value& value) const {
  return fits(*compiled_->rules, value) ? "" : list_errors(*compiled_->rules, value);
}

Schema::Finding Schema::check(json::object& args, Translation translate) const {
  json::value given = std::move(args);  // The adapter wants a value, and a copy could be large.
  const bool valid = fits(*compiled_->rules, given);
  args = std::move(given.get_object());
  if (valid) return {};

  json::value second_try = mended(args);
  if (translate) translate(second_try.get_object());
  if (!fits(*compiled_->rules, second_try)) return {list_errors(*compiled_->rules, second_try)};
  args = std::move(second_try.get_object());
  return {.mended = true};
}

}  // namespace tenter
