#include "store/identity.h"

#include <cinttypes>
#include <cstdio>
#include <random>

#include "store/checksum.h"
#include "store/store.h"

namespace keelson::store {
namespace {

std::string identity_text(uint64_t store_id) {
  const std::string text = fmt::format("keelson format {}\nid {:016x}\n", format_version, store_id);
  return fmt::format("{}checksum {:016x}\n", text, checksum(text));
}

}  // namespace

uint64_t draw_id() {
  // Asks the kernel each time, which reseeds when a saved machine is resumed. The default source is
  // a processor instruction that can take 40 microseconds.
  std::random_device random("getentropy");
  return std::uniform_int_distribution<uint64_t>(1, INT64_MAX)(random);
}

Result<> write_identity(const Files& files, const Path& path, uint64_t store_id) {
  return files.replace(path / "FORMAT", identity_text(store_id));
}

Result<uint64_t> read_identity(const Files& files, const Path& path) {
  const auto text = files.read(path / "FORMAT");
  if (!text && text.error().code == Code::not_found) {
    return fail(Code::corrupt, "its FORMAT file is missing");
  }
  KEELSON_TRY(text);
  int version = 0;
  uint64_t store_id = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the text is compared below.
  std::sscanf(text->c_str(), "keelson format %9d id %16" SCNx64, &version, &store_id);
  if (version > format_version) {
    return fail(Code::unsupported,
                "the store in {} has format {}, and this version of Keelson reads up to format {}: "
                "use a newer Keelson",
                path.string(), version, format_version);
  }
  if (*text != identity_text(store_id)) return fail(Code::corrupt, "its FORMAT file is damaged");
  return store_id;
}

}  // namespace keelson::store
