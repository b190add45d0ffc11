#include <unistd.h>

#include <tenter/io/files.hpp>
#include <tenter/io/random.hpp>

namespace tenter {

std::string random_id(std::size_t length) {
  constexpr std::string_view alphabet = "0123456789abcdefghjkmnpqrstvwxyz";
  std::string id(length, '\0');
  if (::getentropy(id.data(), id.size()) != 0) throw_errno("cannot get random bytes");
  for (char& c : id) c = alphabet[static_cast<unsigned char>(c) % alphabet.size()];
  return id;
}

}  // namespace tenter
