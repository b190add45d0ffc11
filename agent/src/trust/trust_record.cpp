#include "trust/trust_record.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include <boost/json/serialize.hpp>

#include <tenter/io/text.hpp>

#include "input/field.hpp"
#include "input/json_file.hpp"

namespace tenter {
namespace {

namespace fs = std::filesystem;

constexpr int record_format = 1;
constexpr std::size_t max_record_bytes = std::size_t{16} << 20U;

}  // namespace

TrustRecord::TrustRecord(const fs::path& state_folder, fs::path workspace)
    : workspace_{std::move(workspace)},
      file_{state_folder / "trust" / (digest_of_text(workspace_.native()) + ".json")} {}

std::optional<Fingerprint> TrustRecord::load() const {
  if (!exists(file_)) return std::nullopt;
  try {
    const json::value document = read_json_file(file_, max_record_bytes);
    const Field record{document, file_.native()};
    if (record.at("format").value() != record_format) record.reject("it is of a newer format");
    const Field files = record.at("files");
    Fingerprint trusted;
    for (const auto& file : files.object()) trusted[file.key()] = files.at(file.key()).text();
    return trusted;
  } catch (const UsageError& error) {
    throw UsageError{fmt::format("the record of trust cannot be read ({}). Run tenter trust again.",
                                 error.what())};
  }
}

void TrustRecord::save(const Fingerprint& files) const {
  json::object digests;
  for (const auto& [path, digest] : files) digests[path] = digest;
  const mode_t mask = ::umask(077);
  create_directories(file_.parent_path());
  const fs::path draft = fs::path{file_} += fmt::format(".{}", ::getpid());
  std::ofstream out{draft};
  ::umask(mask);
  out << json::serialize(json::object{
             {"format", record_format}, {"workspace", to_utf8(workspace_)}, {"files", digests}})
      << '\n';
  out.close();
  if (!out) {
    throw std::runtime_error{
        fmt::format("cannot write {}; check the disk and --state-dir", draft.string())};
  }
  fs::rename(draft, file_);
}

bool TrustRecord::remove() const {
  return fs::remove(file_);
}

}  // namespace tenter
