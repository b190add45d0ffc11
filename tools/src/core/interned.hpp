#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tenter {

/// What `make` gave for this key before, if somebody still holds that. A host makes the same tools
/// for each of thousands of workspaces.
template <class T>
std::shared_ptr<const T> interned(const std::string& key, const auto& make) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const T>> known;
  static std::size_t next_sweep = 0;
  const std::scoped_lock lock{mutex};
  if (const auto found = known.find(key); found != known.end()) {
    if (auto held = found->second.lock()) return held;
  }
  if (known.size() >= next_sweep) {
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    next_sweep = 2 * known.size();
  }
  std::shared_ptr<const T> made = make();
  known[key] = made;
  return made;
}

/// A text that is in memory once, however many hold it.
class InternedText {
 public:
  explicit InternedText(const std::string& text)
      : text_{interned<std::string>(text,
                                    [&] { return std::make_shared<const std::string>(text); })} {}

  [[nodiscard]] std::string_view view() const { return *text_; }

 private:
  std::shared_ptr<const std::string> text_;
};

}  // namespace tenter
