// Hadoop classes that make writing many small files cheap. writing.py compiles them when a job runs, with the Janino
// that Spark ships, which has no lambdas and ignores generics.

import java.io.*;
import java.net.URI;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.util.Progressable;

public class CatsplitOutput {
    static final int THREADS = 8;
    static final int SMALL_FILE = 1 << 20;
    static final ThreadLocal TASK = new ThreadLocal();

    /** Without its native library, Hadoop forks chmod for every file and folder, and no setting stops it. */
    public static class Local extends RawLocalFileSystem {
        public void setPermission(Path path, FsPermission permission) {}
    }

    /** Commits with one rename for each folder, where Hadoop's own committer makes a new folder and deletes the old. */
    public static class LocalCommitter extends FileOutputCommitter {
        private final File output;

        public LocalCommitter(Path output, TaskAttemptContext context) throws IOException {
            super(output, context);
            this.output = new File(output.toUri().getPath());
        }

        public void commitTask(TaskAttemptContext context) throws IOException {
            for (File folder : FileUtil.listFiles(new File(getWorkPath().toUri().getPath()))) {
                File target = new File(output, folder.getName());
                // An earlier attempt may have got this far.
                if (!folder.renameTo(target) && !(FileUtil.fullyDelete(target) && folder.renameTo(target))) {
                    throw new IOException("Could not move " + folder + " to " + target);
                }
            }
        }
    }

    /** HDFS, where a task does not wait for the NameNode to create and close each file. HdfsCommitter waits for all. */
    public static class Hdfs extends FilterFileSystem {
        private final Task task = (Task) TASK.get();

        public void initialize(URI uri, Configuration conf) throws IOException {
            fs = task == null ? FileSystem.get(uri, withRealHdfs(conf)) : task.hdfs;
        }

        public FSDataOutputStream create(
                Path path, FsPermission mode, boolean overwrite, int buffer, short copies, long block, Progressable p)
                throws IOException {
            if (task == null) return fs.create(path, mode, overwrite, buffer, copies, block, p);
            return new FSDataOutputStream(new BackgroundFile(task, path), null);
        }

        /** Spark asks for the size of each file that it has just closed. */
        public FileStatus getFileStatus(Path path) throws IOException {
            return task != null && path.equals(task.lastFile.getPath()) ? task.lastFile : fs.getFileStatus(path);
        }

        public void close() {}  // the real one is shared
    }

    /** Commits with one rename for each folder, where Hadoop's own committer makes several calls for each file. */
    public static class HdfsCommitter extends FileOutputCommitter {
        private final Path output;
        private Task task;

        public HdfsCommitter(Path output, TaskAttemptContext context) throws IOException {
            super(output, context);
            this.output = output;
        }

        public void setupTask(TaskAttemptContext context) throws IOException {
            // A client of its own, as one that is already open would ignore this job's settings for closing files.
            task = new Task(FileSystem.newInstance(output.toUri(), withRealHdfs(context.getConfiguration())));
            TASK.set(task);
        }

        public boolean needsTaskCommit(TaskAttemptContext context) throws IOException {
            task.await();
            if (task.hdfs.exists(getWorkPath())) return true;
            task.end();
            return false;
        }

        public void commitTask(TaskAttemptContext context) throws IOException {
            task.await();
            for (FileStatus folder : task.hdfs.listStatus(getWorkPath())) {
                task.submit(new Rename(task.hdfs, folder.getPath(), new Path(output, folder.getPath().getName())));
            }
            task.await();
            task.end();
        }

        public void abortTask(TaskAttemptContext context) throws IOException {
            if (task != null) task.end();
            super.abortTask(context);
        }
    }

    static Configuration withRealHdfs(Configuration conf) {
        Configuration real = new Configuration(conf);
        real.set("fs.hdfs.impl", DistributedFileSystem.class.getName());
        real.setBoolean("fs.hdfs.impl.disable.cache", false);
        return real;
    }

    /** A task's calls that are under way. The first that fails, fails the task. */
    static class Task {
        final FileSystem hdfs;
        FileStatus lastFile = new FileStatus();
        private final ExecutorService threads = Executors.newFixedThreadPool(THREADS);
        private final Deque calls = new ArrayDeque();

        Task(FileSystem hdfs) {
            this.hdfs = hdfs;
        }

        void submit(Callable call) throws IOException {
            if (calls.size() >= 2 * THREADS) awaitOldest();  // this bounds the memory of the buffers
            calls.add(threads.submit(call));
        }

        void await() throws IOException {
            while (!calls.isEmpty()) awaitOldest();
        }

        void end() throws IOException {
            TASK.remove();
            threads.shutdownNow();
            hdfs.close();
        }

        private void awaitOldest() throws IOException {
            try {
                ((Future) calls.peek()).get();
                calls.remove();
            } catch (ExecutionException error) {
                throw new IOException(error.getCause());
            } catch (InterruptedException error) {
                throw new InterruptedIOException();
            }
        }
    }

    /** A small file is held in memory and written in the background. A large one is only closed there. */
    static class BackgroundFile extends OutputStream implements Callable {
        private final Task task;
        private final Path path;
        private ByteArrayOutputStream held = new ByteArrayOutputStream();
        private OutputStream file;
        private long size;
        private boolean closed;

        BackgroundFile(Task task, Path path) {
            this.task = task;
            this.path = path;
        }

        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        public void write(byte[] data, int start, int length) throws IOException {
            size += length;
            if (size > SMALL_FILE) open().write(data, start, length);
            else held.write(data, start, length);
        }

        public void close() throws IOException {
            if (closed) return;
            closed = true;
            task.lastFile = new FileStatus(size, false, 0, 0L, 0L, path);
            task.submit(this);
        }

        public Object call() throws IOException {
            open().close();
            return null;
        }

        private OutputStream open() throws IOException {
            if (file == null) {
                file = task.hdfs.create(path, false);
                held.writeTo(file);
                held = null;
            }
            return file;
        }
    }

    static class Rename implements Callable {
        private final DistributedFileSystem hdfs;
        private final Path source, target;

        Rename(FileSystem hdfs, Path source, Path target) {
            this.hdfs = (DistributedFileSystem) hdfs;
            this.source = source;
            this.target = target;
        }

        public Object call() throws IOException {
            Options.Rename[] failIfThere = {Options.Rename.NONE};
            try {
                hdfs.rename(source, target, failIfThere);
            } catch (FileAlreadyExistsException earlierAttempt) {
                hdfs.delete(target, true);
                hdfs.rename(source, target, failIfThere);
            }
            return null;
        }
    }
}
