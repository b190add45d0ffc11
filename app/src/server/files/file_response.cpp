#include "server/files/file_response.hpp"

#include "async/blocking.hpp"

namespace tenter::app {
namespace {

constexpr std::uint64_t piece_bytes = 262'144;

struct stat status_of(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw_errno("cannot read a file");
  return status;
}

class Download final : public BodyStream {
 public:
  explicit Download(std::function<std::string()> next) : next_{std::move(next)} {}

  Task<std::string> next() override { return slow_blocking(std::ref(next_)); }
  void close() override {}
  [[nodiscard]] bool may_end_anywhere() const override { return false; }

 private:
  std::function<std::string()> next_;
};

}  // namespace

FileReader::FileReader(Descriptor file)
    : file_{std::move(file)},
      status_{status_of(file_)},
      left_{static_cast<std::uint64_t>(status_.st_size)} {}

std::string FileReader::next() {
  if (left_ == 0) return {};
  std::string piece(std::min(left_, piece_bytes), '\0');
  piece.resize(file_.read_some(piece).size());
  left_ -= piece.size();
  const struct stat now = status_of(file_);
  const bool is_rewritten = now.st_size <= status_.st_size &&
                            nanoseconds_of(now.st_mtim) != nanoseconds_of(status_.st_mtim);
  if (piece.empty() || is_rewritten) throw std::runtime_error{"a file changed while it was sent"};
  return piece;
}

std::shared_ptr<BodyStream> download_of(std::function<std::string()> next) {
  return std::make_shared<Download>(std::move(next));
}

Response file_response(Descriptor file) {
  const auto reader = std::make_shared<FileReader>(std::move(file));
  return {.content_type = "application/octet-stream",
          .stream = download_of([reader] { return reader->next(); }),
          .length = reader->status().st_size};
}

}  // namespace tenter::app
