#include "search/chunk.hpp"

#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/json/monotonic_resource.hpp>

#include <tenter/io/strings.hpp>
#include <tenter/io/text.hpp>

#include "audit/call_filter.hpp"
#include "store/statement.hpp"

namespace tenter {
namespace {

constexpr std::size_t max_tool_names = 8;

std::uint32_t bit_of(int step) {
  return 1U << static_cast<unsigned>((step - 1) % IndexChunk::max_steps);
}

/// A call without a result is listed with one of these, once its run has died.
constexpr std::array open_outcomes{Outcome::unknown, Outcome::cancelled};

/// No record says that nothing decided a call, so there is no term for that.
bool asks_for_decision(const AuditFilter& filter) {
  return !filter.decided_by.empty() && filter.decided_by != to_string(Decider::none);
}

void add_key(BloomFilter& filter, TermKind kind, std::string_view key) {
  constexpr int bits_for_each_key = 6;
  std::uint64_t hash = stable_hash(static_cast<char>(kind) + std::string{key});
  for (int i = 0; i < bits_for_each_key; ++i, hash >>= 9U)
    filter[(hash >> 6U) % filter.size()] |= std::uint64_t{1} << (hash % 64);
}

/// For a name in a path, or in a pattern whose only wildcards are `*` and `?`.
void add_name_keys(BloomFilter& filter, std::string_view name) {
  if (name.empty() || name == ".") return;
  if (name.find_first_of("*?") == std::string_view::npos) add_key(filter, TermKind::path, name);
  const auto dot = name.find_last_of(".*?");
  if (dot != std::string_view::npos && name[dot] == '.')
    add_key(filter, TermKind::path, name.substr(dot));
}

void add_path_keys(BloomFilter& filter, std::string_view path) {
  const std::string normal = to_nfc(to_utf8(std::string{path}));
  for (std::string_view rest = normal; !rest.empty();) {
    const std::string_view name = take_field(rest, "/");
    add_name_keys(filter, name);
    // Such a path is matched together with the workspace's own folders.
    if (name == "..") filter.fill(UINT64_MAX);
  }
}

/// What every path that the pattern matches must have.
void add_pattern_keys(BloomFilter& filter, std::string_view given) {
  given = trimmed(given);
  std::string pattern = to_nfc(std::string{given.substr(given.starts_with('!') ? 1 : 0)});
  if (const auto start = pattern.find_first_of("{[\\"); start != std::string::npos) {
    const auto end = pattern.find_last_of("}]");
    const bool is_closed =
        end != std::string::npos && end > start && pattern.find('\\') == std::string::npos;
    pattern.replace(start, is_closed ? end - start + 1 : std::string::npos, "*");
  }
  // It may start with the workspace's own folders.
  if (pattern.starts_with('/')) pattern.erase(0, pattern.rfind('/'));
  for (std::string_view rest = pattern; !rest.empty();)
    add_name_keys(filter, take_field(rest, "/"));
}

/// For a host, or a pattern of hosts: the whole, and what follows each dot.
void add_host_keys(BloomFilter& filter, std::string_view host) {
  add_key(filter, TermKind::host, "");
  for (; !host.empty(); take_field(host, ".")) {
    if (host.find('*') == std::string_view::npos) add_key(filter, TermKind::host, host);
  }
}

/// The name in a `HostPattern`. Empty for those of IPv6 and the loopback, which have other names.
std::string name_in(std::string_view pattern) {
  if (pattern.find('[') != std::string_view::npos || std::ranges::count(pattern, ':') > 1)
    return {};
  pattern = trimmed(pattern);
  std::string name = boost::algorithm::to_lower_copy(std::string{take_field(pattern, ":")});
  if (name.find('*') == std::string::npos) name = normal_host(name).value_or("");
  if (name.ends_with('.')) name.pop_back();
  return name == "localhost" || name == "127.0.0.1" ? "" : name;
}

void add_term_keys(BloomFilter& filter, TermKind kind, std::string_view text) {
  if (kind == TermKind::unlisted_paths) return filter.fill(UINT64_MAX);
  if (kind == TermKind::path) return add_path_keys(filter, text);
  if (kind == TermKind::host) return add_host_keys(filter, text.substr(text.find(' ') + 1));
  if (kind == TermKind::tool) add_key(filter, kind, Matcher::other_name(text));
  add_key(filter, kind, text);
}

}  // namespace

std::uint64_t stable_hash(std::string_view text) {
  // FNV-1a, and then MurmurHash3's finaliser, because FNV's high bits mix poorly.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  hash = (hash ^ (hash >> 33U)) * 0xff51afd7ed558ccd;
  hash = (hash ^ (hash >> 33U)) * 0xc4ceb9fe1a85ec53;
  return hash ^ (hash >> 33U);
}

json::array to_json(const std::vector<SpawningCall>& calls) {
  json::array stored;
  for (const auto& [step, reply, intent] : calls) stored.push_back({step, reply, intent});
  return stored;
}

std::vector<SpawningCall> spawning_calls_in(const json::value& stored) {
  std::vector<SpawningCall> calls;
  for (const json::value& call : stored.as_array())
    calls.push_back({call.at(0).to_number<int>(), call.at(1).as_int64(), call.at(2).as_int64()});
  return calls;
}

// Times and records' numbers are stored as the difference from the one before, which is short.

std::string IndexChunk::encode() const {
  json::object stored{json::make_shared_resource<json::monotonic_resource>()};
  stored.reserve(3);
  json::array& steps = stored["steps"].emplace_array();
  std::int64_t time = 0;
  std::int64_t record = 0;
  const auto advance = [](std::int64_t& from, std::int64_t to) {
    return to - std::exchange(from, to);
  };
  for (const auto& [number, step] : steps_) {
    json::array& fields = steps.emplace_back(json::array_kind).get_array();
    fields.insert(fields.end(), {number, step.open_calls, advance(time, step.oldest),
                                 advance(time, step.newest)});
    for (const auto& [first, last] : step.records)
      fields.insert(fields.end(), {advance(record, first), advance(record, last)});
  }
  json::object& terms = stored["terms"].emplace_object();
  for (const auto& [term, set] : terms_) terms[term] = set;
  stored["ancestors"] = to_json(ancestors);
  return json::serialize(stored);
}

std::optional<IndexChunk> IndexChunk::decode(std::string_view text) try {
  json::parse_options options;
  options.allow_invalid_utf8 = true;  // A path is any bytes.
  json::monotonic_resource memory{4 * text.size()};
  const json::value stored = json::parse(text, &memory, options);
  IndexChunk chunk;
  std::int64_t time = 0;
  std::int64_t record = 0;
  for (const json::value& item : stored.at("steps").as_array()) {
    const json::array& fields = item.as_array();
    IndexedStep& step = chunk.step(fields.at(0).to_number<int>());
    step.open_calls = fields.at(1).to_number<int>();
    step.oldest = time += fields.at(2).as_int64();
    step.newest = time += fields.at(3).as_int64();
    for (std::size_t i = 4; i < fields.size(); i += 2) {
      const std::int64_t first = record += fields[i].as_int64();
      step.records.push_back({first, record += fields.at(i + 1).as_int64()});
    }
  }
  for (const auto& term : stored.at("terms").as_object())
    chunk.terms_.emplace_hint(chunk.terms_.end(), term.key(), term.value().to_number<StepSet>());
  chunk.ancestors = spawning_calls_in(stored.at("ancestors"));
  return chunk;
} catch (const std::exception&) {
  return std::nullopt;
}

IndexedStep& IndexChunk::step(int number) {
  return steps_.try_emplace(number, IndexedStep{number}).first->second;
}

void IndexChunk::add_term(int step, TermKind kind, std::string_view text) {
  terms_[static_cast<char>(kind) + std::string{text}] |= bit_of(step);
}

void IndexChunk::merge(const IndexChunk& earlier) {
  for (const auto& [number, before] : earlier.steps_) {
    IndexedStep& now = step(number);
    now.oldest = std::min(now.oldest, before.oldest);
    now.newest = std::max(now.newest, before.newest);
    now.open_calls += before.open_calls;
    auto end = before.records.end();
    if (!before.records.empty() && !now.records.empty() &&
        before.records.back().last + 1 == now.records.front().first)
      now.records.front().first = (--end)->first;
    now.records.insert(now.records.begin(), before.records.begin(), end);
  }
  for (const auto& [term, set] : earlier.terms_) terms_[term] |= set;
  // A late record may name a step that had no calls.
  std::erase_if(steps_,
                [](const auto& entry) { return entry.second.oldest > entry.second.newest; });
  StepSet kept = 0;
  for (const auto& [number, step] : steps_) kept |= bit_of(number);
  for (auto& [term, set] : terms_) set &= kept;
  std::erase_if(terms_, [](const auto& entry) { return entry.second == 0; });
}

IndexChunk::StepSet IndexChunk::steps_with(TermKind kind, const auto& accepts) const {
  const char first = static_cast<char>(kind);
  StepSet found = 0;
  for (auto term = terms_.lower_bound(std::string_view{&first, 1});
       term != terms_.end() && term->first.starts_with(first); ++term) {
    if (accepts(std::string_view{term->first}.substr(1))) found |= term->second;
  }
  return found;
}

IndexChunk::StepSet IndexChunk::open_steps() const {
  StepSet found = 0;
  for (const auto& [number, step] : steps_) found |= step.open_calls > 0 ? bit_of(number) : 0;
  return found;
}

std::vector<IndexedStep> IndexChunk::steps_for(const CallFilter& filter,
                                               const std::string& workspace) const {
  const auto named = [&](TermKind kind, std::string_view name) {
    return steps_with(kind, [&](std::string_view text) { return text == name; });
  };
  const AuditFilter& given = filter.given();
  StepSet set = steps_with(TermKind::tool, [&](auto tool) { return filter.tool().matches(tool); });
  if (given.outcome) {
    set &= named(TermKind::outcome, to_string(*given.outcome)) |
           (std::ranges::count(open_outcomes, *given.outcome) > 0 ? open_steps() : 0);
  }
  if (asks_for_decision(given)) set &= named(TermKind::decider, given.decided_by);
  if (!given.hook.empty()) set &= named(TermKind::hook, given.hook);
  if (!given.host.empty()) {
    set &= steps_with(TermKind::host, [&](std::string_view text) {
      const auto port = static_cast<int>(Row::integer_of(take_field(text, " ")));
      return filter.accepts_host(std::string{text}, port);
    });
  }
  if (set != 0 && !given.path.empty()) {
    const std::filesystem::path root = workspace;
    set &= named(TermKind::unlisted_paths, "") |
           steps_with(TermKind::path, [&](auto path) { return filter.accepts_path(path, root); });
  }
  std::vector<IndexedStep> found;
  for (const auto& [number, step] : steps_) {
    const int root_step = ancestors.empty() ? number : ancestors.front().step;
    if ((set & bit_of(number)) != 0 && given.step.value_or(root_step) == root_step)
      found.push_back(step);
  }
  return found;
}

BloomFilter IndexChunk::bloom_filter() const {
  BloomFilter filter{};
  for (const auto& [term, set] : terms_)
    add_term_keys(filter, static_cast<TermKind>(term.front()), std::string_view{term}.substr(1));
  if (open_steps() != 0) {
    for (const Outcome outcome : open_outcomes)
      add_key(filter, TermKind::outcome, to_string(outcome));
  }
  return filter;
}

std::pair<std::int64_t, std::int64_t> IndexChunk::times() const {
  std::int64_t oldest = INT64_MAX;
  std::int64_t newest = 0;
  for (const auto& [number, step] : steps_) {
    oldest = std::min(oldest, step.oldest);
    newest = std::max(newest, step.newest);
  }
  return {oldest, newest};
}

std::vector<BloomFilter> bloom_filters_for(const CallFilter& filter) {
  const AuditFilter& given = filter.given();
  BloomFilter common{};
  if (given.outcome) add_key(common, TermKind::outcome, to_string(*given.outcome));
  if (asks_for_decision(given)) add_key(common, TermKind::decider, given.decided_by);
  if (!given.hook.empty()) add_key(common, TermKind::hook, given.hook);
  if (!given.host.empty()) add_host_keys(common, name_in(given.host));
  add_pattern_keys(common, given.path);

  const std::vector<std::string>& tools = filter.tool().names();
  if (tools.empty() || tools.size() > max_tool_names) return {common};
  std::vector<BloomFilter> each(tools.size(), common);
  for (std::size_t i = 0; i < tools.size(); ++i) add_key(each[i], TermKind::tool, tools[i]);
  return each;
}

}  // namespace tenter
