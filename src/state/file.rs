//! Opens the database. A file that cannot be used is never destroyed.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

const FILE_NAME: &str = "lagscope.db";

/// "lags", so that a database of another program is not taken for ours.
const APPLICATION_ID: i32 = 0x6c61_6773;

/// A release that changes the tables raises this, and adds a step to [`MIGRATIONS`].
const VERSION: i32 = MIGRATIONS.len() as i32;
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];

const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// The state folder, held against other processes for as long as this lives.
pub struct Folder {
    database: PathBuf,
    _lock: File,
}

enum Unusable {
    Corrupt(String),
    Other(String),
}

impl From<rusqlite::Error> for Unusable {
    fn from(error: rusqlite::Error) -> Self {
        if is_corruption(&error) { Self::Corrupt(error.to_string()) } else { Self::Other(error.to_string()) }
    }
}

pub fn is_corruption(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

impl Folder {
    pub fn lock(dir: &Path) -> Result<Self, String> {
        let unwritable =
            |error| format!("cannot write to {}: {error}; give lagscope a folder that it may write to", dir.display());
        std::fs::create_dir_all(dir).map_err(unwritable)?;
        let lock = File::options().create(true).append(true).open(dir.join("lagscope.lock")).map_err(unwritable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { database: dir.join(FILE_NAME), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                Err(format!("another lagscope uses {}; give each its own folder", dir.display()))
            }
            Err(TryLockError::Error(error)) => Err(unwritable(error)),
        }
    }

    pub fn open(&self) -> Result<Connection, String> {
        match self.try_to_open() {
            Ok(connection) => Ok(connection),
            Err(Unusable::Corrupt(cause)) => self.replace(&cause),
            Err(Unusable::Other(cause)) => Err(format!("cannot use {}: {cause}", self.database.display())),
        }
    }

    /// Sets the file aside, and starts a new one. It must not be open.
    pub fn replace(&self, cause: &str) -> Result<Connection, String> {
        let path = self.database.display();
        let aside = format!("{path}.corrupt-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"));
        for suffix in ["-wal", "-shm", ""] {
            match std::fs::rename(format!("{path}{suffix}"), format!("{aside}{suffix}")) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    return Err(format!("{path} is corrupt ({cause}), and cannot be set aside: {error}"));
                }
                _ => {}
            }
        }
        tracing::error!("{path} is corrupt ({cause}). It is now {aside}, and lagscope starts a new one");
        super::metrics::count_error();
        self.try_to_open()
            .map_err(|(Unusable::Corrupt(cause) | Unusable::Other(cause))| format!("cannot make {path}: {cause}"))
    }

    fn try_to_open(&self) -> Result<Connection, Unusable> {
        // A first look that cannot write, so that a newer release's file stays as it is.
        if self.database.exists() {
            version(&Connection::open_with_flags(&self.database, OpenFlags::SQLITE_OPEN_READ_ONLY)?)?;
        }
        let mut connection = Connection::open(&self.database)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        if version(&connection)? == 0 {
            connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        // A killed process loses no commit in this mode. A power cut can lose the last ones, but leaves the file whole.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1048576",
        )?;
        prepare(&mut connection)?;
        Ok(connection)
    }
}

pub fn in_memory() -> Result<Connection, String> {
    let mut connection = Connection::open_in_memory().map_err(|error| error.to_string())?;
    connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL").map_err(|error| error.to_string())?;
    prepare(&mut connection).map_err(|(Unusable::Corrupt(cause) | Unusable::Other(cause))| cause)?;
    Ok(connection)
}

/// For commands. It works beside a running exporter.
pub fn read_only(dir: &Path) -> Result<Connection, String> {
    let path = dir.join(FILE_NAME);
    let open = || {
        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        version(&connection).map(|_| connection)
    };
    open().map_err(|(Unusable::Corrupt(cause) | Unusable::Other(cause))| {
        format!("cannot read {}: {cause}", path.display())
    })
}

fn version(connection: &Connection) -> Result<i32, Unusable> {
    let number = |query: &str| connection.query_row(query, [], |row| row.get::<_, i32>(0));
    let (application, version) = (number("PRAGMA application_id")?, number("PRAGMA user_version")?);
    if version > VERSION {
        Err(Unusable::Other(format!(
            "it is from a newer release (format {version}; this one knows {VERSION}), and is left untouched; upgrade lagscope, or use another folder"
        )))
    } else if version < 0 || application != APPLICATION_ID && number("SELECT count(*) FROM sqlite_schema")? > 0 {
        Err(Unusable::Corrupt("it is not a database of lagscope".into()))
    } else {
        Ok(version)
    }
}

fn prepare(connection: &mut Connection) -> Result<(), Unusable> {
    // In KiB. The exporter is often a sidecar, and the system caches the file anyway.
    connection.execute_batch("PRAGMA cache_size = -512; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY")?;
    for (migration, version) in MIGRATIONS.iter().zip(1..).skip(version(connection)? as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction
            .execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version}"))?;
        transaction.commit()?;
    }
    Ok(())
}
