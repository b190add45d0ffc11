#include <algorithm>
#include <utility>

#include <tenter/io/strings.hpp>
#include <tenter/shell/arguments.hpp>

namespace tenter::shell {

bool Arguments::Option::is(std::string_view options, bool abbreviated) const {
  while (!options.empty()) {
    const std::string_view option = take_field(options, "|");
    if (name.size() == 1 ? option.substr(1) == name : fits(name, option)) return true;
    if (abbreviated && name.starts_with("--") && option.starts_with(name)) return true;
  }
  return false;
}

Arguments::Arguments(std::span<const Word> words, std::string_view valued, Order order) {
  bool options_ended = false;
  bool awaits_value = false;
  bool follows_option = false;
  for (const Word& word : words) {
    if (std::exchange(awaits_value, false)) {
      options_.back().value = word.text;
      options_.back().source = word.source;
    } else if (!options_ended && word.text == "--") {
      options_ended = true;
      dashes_ = operands_.size();
    } else if (!options_ended && word.text.size() > 1 && word.text.front() == '-') {
      awaits_value = add_options(word, valued);
      follows_option = !awaits_value && !options_.back().value;
    } else {
      operands_.push_back(word);
      may_be_value_.push_back(std::exchange(follows_option, false));
      options_ended |= order == Order::options_first;
    }
  }
}

bool Arguments::add_options(const Word& word, std::string_view valued) {
  const std::string_view text = word.text;
  const auto equals = text.find('=');
  if (text.size() > 2) {
    Option& whole = options_.emplace_back(text.substr(0, equals), std::nullopt, word.source);
    if (equals != std::string_view::npos) whole.value = text.substr(equals + 1);
    if (whole.name.size() > 2 && whole.is(valued, false)) return !whole.value;
    if (text.starts_with("--")) return false;
    if (whole.name.size() <= 2) options_.pop_back();
  }
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (i == equals && i > 1) {
      options_.back().value = text.substr(i + 1);
      break;
    }
    Option& letter = options_.emplace_back(text.substr(i, 1), std::nullopt, word.source);
    if (!letter.is(valued, false)) continue;
    if (i + 1 < text.size()) letter.value = text.substr(i + 1);
    return !letter.value;
  }
  return false;
}

bool Arguments::has(std::string_view options) const {
  return std::ranges::any_of(options_,
                             [&](const Option& given) { return given.is(options, true); });
}

bool Arguments::has_exactly(std::string_view options) const {
  return std::ranges::any_of(options_, [&](const Option& given) {
    return given.is(options, false) && !one_of(given.value.value_or(""), "false|none");
  });
}

bool Arguments::has_bare_long_option() const {
  return std::ranges::any_of(
      options_, [](const Option& given) { return given.name.starts_with("--") && !given.value; });
}

Words Arguments::values(std::string_view options) const {
  Words found;
  for (const Option& given : options_) {
    if (given.value && given.is(options, false))
      found.push_back({std::string{*given.value}, given.source});
  }
  return found;
}

std::optional<Word> Arguments::value(std::string_view options) const {
  Words found = values(options);
  if (found.empty()) return std::nullopt;
  return std::move(found.back());
}

std::string_view Arguments::operand(std::size_t index) const {
  return index < operands_.size() ? operands_[index].text : std::string_view{};
}

bool Arguments::fit(std::string_view shape) const {
  std::vector<std::string_view> wanted;
  while (!shape.empty()) {
    const std::string_view part = take_field(shape, " ");
    if (part.starts_with('!')) {
      if (has_exactly(part.substr(1))) return false;
    } else if (part.starts_with('-')) {
      if (!has(part)) return false;
    } else {
      wanted.push_back(part);
    }
  }
  return operands_fit(wanted, 0);
}

bool Arguments::operands_fit(std::span<const std::string_view> shape, std::size_t at) const {
  const bool skips = !shape.empty() && shape.front() == "...";
  if (skips) shape = shape.subspan(1);
  if (shape.empty()) return true;
  for (; at < operands_.size(); ++at) {
    // The first that fits leaves the most for the rest, so there is no going back.
    if (one_of(operands_[at].text, shape.front())) return operands_fit(shape.subspan(1), at + 1);
    if (!skips && !may_be_value_[at]) return false;
  }
  return shape.front() == "$";
}

}  // namespace tenter::shell
