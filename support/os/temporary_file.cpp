#include "support/os/temporary_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <tuple>

#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

constexpr mode_t readable_and_writable = 0666;

constexpr std::string_view hidden_prefix = ".opweave-";

fs::path hidden_name_in(const fs::path& folder) {
  std::random_device random;
  return folder / cat(hidden_prefix, random(), '-', random(), ".tmp");
}

std::string proc_path(const Descriptor& file) { return cat("/proc/self/fd/", file.get()); }

Descriptor open_nameless([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, readable_and_writable));
  if (file && ::access(proc_path(file).c_str(), F_OK) == 0) return file;  // it gets its name through /proc
#endif
  return Descriptor();
}

/// Calls `write` with what is left until nothing is.
template <class Write>
void write_all(const fs::path& path, std::span<const std::byte> bytes, Write write) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = write(done, bytes.subspan(done));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) cannot_write(path, system_reason());
    done += static_cast<std::size_t>(written);
  }
}

}  // namespace

void with_folder_locked(const fs::path& folder, const std::function<void()>& work) {
  struct BlockedSignals {
    sigset_t before{};
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } blocked;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &blocked.before);
  const Descriptor lock = Descriptor::open_for_reading(folder);
  // A lock that stays taken is some other program's.
  for (int tries = 0; tries < 500 && ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    ::usleep(10'000);
  }
  work();
}

void remove_file(const fs::path& path) { ::unlink(path.c_str()); }

bool is_temporary(const fs::path& path) {
  return path.filename().native().starts_with(hidden_prefix) && path.extension() == ".tmp";
}

Backup::Backup(fs::path path) : path_(std::move(path)) {
  if (!is_taken(path_)) return;
  hidden_ = hidden_name_in(path_.parent_path());
  if (::link(path_.c_str(), hidden_.c_str()) == 0) return;
  // Without hard links, the name is vacant for a moment.
  if (errno == ENOSPC || errno == EDQUOT || ::rename(path_.c_str(), hidden_.c_str()) != 0) {
    cannot_write(path_, system_reason());
  }
}

Backup::~Backup() {
  if (!hidden_.empty()) ::unlink(hidden_.c_str());
}

bool Backup::restore() {
  if (hidden_.empty()) return !is_taken(path_) || ::unlink(path_.c_str()) == 0;
  std::error_code missing;
  if (fs::equivalent(hidden_, path_, missing)) return true;
  return ::rename(std::exchange(hidden_, {}).c_str(), path_.c_str()) == 0;
}

TemporaryFile::TemporaryFile(OutputPath destination, const fs::path& like)
    : destination_(std::move(destination.file)),
      stream_(destination.stream),
      folder_(stream_ ? fs::temp_directory_path() : destination_.parent_path()),
      file_(open_nameless(folder_)) {
  if (!file_) {
    temporary_ = hidden_name_in(folder_);
    file_ = Descriptor(::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, readable_and_writable));
    if (!file_) cannot_write(destination_, system_reason());
  }
  if (stream_) {
    ::fchmod(file_.get(), S_IRUSR | S_IWUSR);
  } else if (struct stat old{}; ::stat(destination_.c_str(), &old) == 0 || ::stat(like.c_str(), &old) == 0) {
    std::ignore = ::fchown(file_.get(), static_cast<uid_t>(-1), old.st_gid);  // the permissions are meant for it
    ::fchmod(file_.get(), old.st_mode & 0777U);
  }
}

TemporaryFile::~TemporaryFile() {
  if (!keep_) drop_temporary();
  if (!second_.empty()) ::unlink(second_.c_str());
}

void TemporaryFile::drop_temporary() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  temporary_.clear();
}

void TemporaryFile::reserve([[maybe_unused]] std::uint64_t bytes) {
#ifdef __linux__
  const auto size = static_cast<off_t>(bytes);
  if (::fallocate(file_.get(), 0, 0, size) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    cannot_write(destination_, cat(system_reason(), "; it needs ", bytes, " bytes"));
  }
#endif
}

void TemporaryFile::finish_writing() {
  if (::close(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) != 0) cannot_write(destination_, system_reason());
}

void TemporaryFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  // The kernel sizes a file's pages by the write, and may clear them first. Small ones are then still in the cache.
  constexpr std::uint64_t piece = 256 << 10;
  write_all(destination_, bytes, [&](std::size_t done, std::span<const std::byte> rest) {
    const std::uint64_t at = offset + done;
    return ::pwrite(file_.get(), rest.data(), std::min(rest.size(), piece - (at % piece)), static_cast<off_t>(at));
  });
}

const fs::path& TemporaryFile::temporary_path() {
  if (temporary_.empty()) {
    fs::path name = hidden_name_in(folder_);
    if (::linkat(AT_FDCWD, proc_path(file_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      cannot_write(destination_, system_reason());
    }
    temporary_ = std::move(name);
  }
  return temporary_;
}

void TemporaryFile::publish() {
  if (stream_) {
    pour();
    return;
  }
  // A new file needs no temporary name at all.
  if (temporary_.empty() &&
      ::linkat(AT_FDCWD, proc_path(file_).c_str(), AT_FDCWD, destination_.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    return;
  }
  temporary_path();
  fs::path& name = second_.empty() ? temporary_ : second_;
  if (::rename(name.c_str(), destination_.c_str()) != 0) cannot_write(destination_, system_reason());
  name.clear();
}

void TemporaryFile::add_second_name() {
  fs::path name = hidden_name_in(folder_);
  if (::link(temporary_path().c_str(), name.c_str()) == 0) {
    second_ = std::move(name);
  } else if (errno == ENOSPC || errno == EDQUOT) {
    cannot_write(destination_, system_reason());
  }
}

void TemporaryFile::pour() const {
  const Descriptor out(::open(destination_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!out) cannot_write(destination_, system_reason());
  std::vector<std::byte> buffer(256 << 10);
  while (const ssize_t got = ::read(file_.get(), buffer.data(), buffer.size())) {
    if (got < 0) cannot_write(destination_, system_reason());
    write_all(
        destination_, std::span(buffer).first(static_cast<std::size_t>(got)),
        [&](std::size_t, std::span<const std::byte> rest) { return ::write(out.get(), rest.data(), rest.size()); });
  }
}

}  // namespace opweave::impl
