#include "core/schema_errors.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <tenter/io/text.hpp>

#include "text/json_text.hpp"

namespace tenter {
namespace {

using Strings = std::vector<std::string>;

constexpr std::size_t max_sentences = 5;
constexpr std::size_t max_listed = 30;
constexpr std::size_t max_schema_parts = 100;

/// valijson's words, and ours. `\1` is what the first group matched.
struct Wording {
  const char* theirs;
  const char* ours;
};

constexpr auto wordings = std::to_array<Wording>({
    {R"(Expected number less than or equal to (.*?)\.?0*)", R"(must be at most \1)"},
    {R"(Expected number less than (.*?)\.?0*)", R"(must be less than \1)"},
    {R"(Expected number greater than or equal to (.*?)\.?0*)", R"(must be at least \1)"},
    {R"(Expected number greater than (.*?)\.?0*)", R"(must be more than \1)"},
    {R"(Value .* multiple of (\d+\.\d*[1-9]|\d+)\.?0*)", R"(must be a multiple of \1)"},
    {R"(\w+ should \w+ no fewer than 1 .*)", "must not be empty"},
    {R"(\w+ should \w+ no fewer than (\d+ \w+).*)", R"(must have at least \1)"},
    {R"(\w+ should \w+ no more than (\d+ \w+).*)", R"(must have at most \1)"},
    {"Array contains more items.*|Cannot validate item.*", "has too many items"},
    {R"(Elements at indexes #(\d+) and #(\d+) .*)", R"(has the same item at \1 and \2)"},
    {"Failed to any values.*", "lacks an item of the kind that it must contain"},
    {"Target should not validate.*", "has a value that is ruled out"},
    {"Failed to validate against exactly one.*", "must fit only one of its forms"},
    {"Missing dependency '(.*)'.", R"(must also have "\1")"},
    {"Must match (.*)", R"(must match \1)"},
});

void add_once(Strings& list, std::string item) {
  if (list.size() < max_listed && std::ranges::count(list, item) == 0)
    list.push_back(std::move(item));
}

std::string type_of(const json::value& value) {
  if (value.is_int64() || value.is_uint64()) return "integer";
  if (value.is_double()) return "number";
  return value.is_bool() ? "boolean" : to_string(value.kind());
}

std::string spelt_out(const std::string& type) {
  if (type == "boolean") return "true or false";
  if (type == "null") return type;
  return (type == "integer" || type == "array" || type == "object" ? "an " : "a ") + type;
}

/// One part of the value, with the parts of the schema that could apply to it.
class Place {
 public:
  Place(const json::value& schema, const json::value& value) : root_{schema}, value_{&value} {
    add(&schema);
  }

  void enter(const std::string& key) {
    const bool is_item = value_->is_array();
    std::size_t index = 0;
    std::from_chars(key.data(), key.data() + key.size(), index);
    const json::value* inner = is_item ? value_->get_array().if_contains(index) : nullptr;
    if (value_->is_object()) inner = value_->get_object().if_contains(key);
    if (inner) value_ = inner;
    name_ = is_item ? fmt::format("{}[{}]", name_, index) : name_of(key);
    for (const json::object* part : std::exchange(parts_, {}))
      add(is_item ? schema_of_item(*part, index) : schema_of_member(*part, key));
  }

  /// Empty where the complaint is only about an alternative that was not meant.
  [[nodiscard]] std::string sentence_for(const std::string& complaint) const {
    std::string key;
    if (RE2::FullMatch(complaint, "(?s)Missing required property '(.*)'.", &key))
      return fmt::format("\"{}\" is missing, and is required", name_of(key));
    if (RE2::FullMatch(complaint, "(?s)Object contains a property .*?: '(.*)'.", &key))
      return on_unknown_names(key);
    if (complaint.starts_with("Value type not permitted")) return on_type();
    if (complaint.starts_with("Failed to match")) return on_choices();
    for (const auto& [theirs, ours] : wordings) {
      if (std::string text;
          RE2::Extract(complaint, fmt::format("(?s)^(?:{})$", theirs), ours, &text))
        return fmt::format("{} {}", subject(), preview(text, 300));
    }
    return subject() + " is not valid";
  }

 private:
  static const json::value* schema_of_item(const json::object& part, std::size_t index) {
    const json::array* tuple = array_in(part, "items");
    if (!tuple) return part.if_contains("items");
    return index < tuple->size() ? &(*tuple)[index] : part.if_contains("additionalItems");
  }

  static const json::value* schema_of_member(const json::object& part, const std::string& key) {
    const json::object* named = object_in(part, "properties");
    return named && named->contains(key) ? &named->at(key)
                                         : part.if_contains("additionalProperties");
  }

  void add(const json::value* schema) {
    const json::object* part = schema ? schema->if_object() : nullptr;
    if (!part || parts_.size() == max_schema_parts || std::ranges::count(parts_, part) > 0) return;
    parts_.push_back(part);
    boost::system::error_code missing;
    if (const std::string_view target = string_in(*part, "$ref"); target.starts_with('#'))
      add(root_.find_pointer(target.substr(1), missing));
    for (const char* keyword : {"then", "else"}) add(part->if_contains(keyword));
    for (const char* keyword : {"allOf", "anyOf", "oneOf"}) {
      const json::array* forms = array_in(*part, keyword);
      if (!forms) continue;
      for (const json::value& form : *forms) add(&form);
    }
  }

  /// What the parts have under `keyword`, whether that is one value or a list of them.
  [[nodiscard]] std::vector<const json::value*> values_of(const char* keyword) const {
    std::vector<const json::value*> values;
    for (const json::object* part : parts_) {
      if (const json::array* list = array_in(*part, keyword)) {
        for (const json::value& item : *list) values.push_back(&item);
      } else if (const json::value* one = part->if_contains(keyword)) {
        values.push_back(one);
      }
    }
    return values;
  }

  [[nodiscard]] std::string name_of(std::string_view key) const {
    return name_ + (name_.empty() ? "" : ".") + preview(key);
  }

  [[nodiscard]] std::string subject() const {
    return name_.empty() ? "The value" : '"' + name_ + '"';
  }

  [[nodiscard]] std::string on_type() const {
    Strings wanted;
    for (const json::value* type : values_of("type")) {
      if (type->is_string()) add_once(wanted, spelt_out(std::string{type->get_string()}));
    }
    const std::string given = spelt_out(type_of(*value_));
    if (std::ranges::count(wanted, given) > 0) return {};
    if (value_->is_number() && std::ranges::count(wanted, "a number") > 0) return {};
    if (wanted.empty()) return fmt::format("{} must not be {}", subject(), given);
    return fmt::format("{} must be {}, not {}", subject(), fmt::join(wanted, " or "),
                       value_->is_primitive() && !value_->is_string() ? serialize(*value_) : given);
  }

  [[nodiscard]] std::string on_choices() const {
    Strings choices;
    for (const char* keyword : {"enum", "const"}) {
      for (const json::value* choice : values_of(keyword)) {
        if (*choice == *value_) return {};
        add_once(choices, preview(serialize(*choice)));
      }
    }
    if (choices.empty()) return subject() + " has a value that is not allowed";
    return fmt::format("{} must be {}{}{}", subject(), choices.size() > 1 ? "one of " : "",
                       fmt::join(choices, ", "), choices.size() == max_listed ? ", …" : "");
  }

  /// valijson reports only one of them.
  [[nodiscard]] std::string on_unknown_names(const std::string& reported) const {
    const auto maps = values_of("properties");
    const auto is_known = [&](std::string_view key) {
      return std::ranges::any_of(maps, [&](const json::value* map) {
        return map->is_object() && map->get_object().contains(key);
      });
    };
    Strings unknown;
    Strings known;
    if (const json::object* members = value_->if_object()) {
      for (const auto& member : *members) {
        if (!is_known(member.key())) add_once(unknown, name_of(member.key()));
      }
    }
    if (unknown.empty()) return fmt::format("\"{}\" does not go with the rest", name_of(reported));
    for (const json::value* map : maps) {
      if (!map->is_object()) continue;
      for (const auto& member : map->get_object()) add_once(known, preview(member.key()));
    }
    return fmt::format("There is no \"{}\". {}{}", fmt::join(unknown, "\" or \""),
                       known.empty() ? "Leave it out" : "Use only: ", fmt::join(known, ", "));
  }

  const json::value& root_;
  const json::value* value_;
  std::vector<const json::object*> parts_;
  /// Such as `edits[0].path`.
  std::string name_;
};

}  // namespace

std::string explain(std::span<const SchemaError> errors, const json::value& schema,
                    const json::value& value) {
  Strings sentences;
  for (const SchemaError& error : errors) {
    Place place{schema, value};
    for (const std::string& key : error.path) place.enter(key);
    if (std::string sentence = place.sentence_for(error.description); !sentence.empty())
      add_once(sentences, std::move(sentence));
    if (sentences.size() == max_sentences) break;
  }
  if (sentences.empty()) return "\n- They do not fit the schema.";
  return fmt::format("\n- {}.", fmt::join(sentences, ".\n- "));
}

}  // namespace tenter
