/* Makes every lock succeed and do nothing, as a lock on NFS does between machines. */
int flock(int file, int operation) {
    (void)file;
    (void)operation;
    return 0;
}
