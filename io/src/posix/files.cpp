#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include <tenter/io/files.hpp>

namespace tenter {

void throw_errno(std::string_view action, int error) {
  throw std::system_error{error, std::generic_category(), std::string{action}};
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::string_view Descriptor::read_some(std::span<char> buffer) const {
  while (true) {
    const auto count = ::read(descriptor_, buffer.data(), buffer.size());
    if (count >= 0) return {buffer.data(), static_cast<std::size_t>(count)};
    if (errno != EINTR) throw_errno("cannot read");
  }
}

std::string Descriptor::read_all(std::size_t limit) const {
  std::string bytes;
  std::array<char, 65'536> buffer;
  while (bytes.size() <= limit) {
    const std::string_view part = read_some(buffer);
    if (part.empty()) break;
    bytes += part;
  }
  return bytes;
}

void Descriptor::write_all(std::string_view& bytes) const {
  while (!bytes.empty()) {
    const auto count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      throw_errno("cannot write");
    }
  }
}

void create_private_folders(const std::filesystem::path& folder) {
  if (folder.empty() || is_directory(folder)) return;
  create_private_folders(folder.parent_path());
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) throw_errno(folder.string());
}

Descriptor open_private_file(const std::filesystem::path& file, int flags) {
  create_private_folders(file.parent_path());
  Descriptor opened{
      ::open(file.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC | flags, 0600)};
  if (!opened) throw_errno(file.string());
  return opened;
}

}  // namespace tenter
