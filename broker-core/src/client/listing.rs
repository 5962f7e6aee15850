use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::lock::Mutex;

use super::{Blocking, Call, Mode};
use crate::model::Result;
use crate::model::request::Page;

/// Rows that are fetched a page at a time, so that a long listing holds up nothing. It shows each row that was there
/// throughout exactly once. A blocking one is an iterator.
#[must_use]
pub struct Listing<T, M: Mode = Blocking> {
    pages: Arc<Pages<T>>,
    page: std::vec::IntoIter<T>,
    mode: PhantomData<M>,
}

struct Pages<T> {
    fetch: Box<dyn Fn(Bytes) -> Call<Page<T>> + Send + Sync>,
    from: Mutex<Option<Bytes>>,
}

impl<T> Pages<T> {
    async fn next(&self) -> Result<Vec<T>> {
        let mut from = self.from.lock().await;
        while let Some(start) = from.clone() {
            let page = (self.fetch)(start).await.inspect_err(|_| *from = None)?;
            *from = page.next;
            if !page.items.is_empty() {
                return Ok(page.items);
            }
        }
        Ok(Vec::new())
    }
}

impl<T: Send + 'static, M: Mode> Listing<T, M> {
    pub(super) fn new(fetch: impl Fn(Bytes) -> Call<Page<T>> + Send + Sync + 'static) -> Self {
        let pages = Arc::new(Pages { fetch: Box::new(fetch), from: Mutex::new(Some(Bytes::new())) });
        Self { pages, page: Default::default(), mode: PhantomData }
    }

    /// The next rows, or none at the end.
    pub fn next_page(&self) -> M::Output<Vec<T>> {
        let pages = self.pages.clone();
        M::run(async move { pages.next().await })
    }

    /// The first `limit` rows.
    pub fn first(self, limit: usize) -> M::Output<Vec<T>> {
        M::run(async move {
            let mut rows: Vec<T> = self.page.collect();
            while rows.len() < limit {
                let page = self.pages.next().await?;
                if page.is_empty() {
                    break;
                }
                rows.extend(page);
            }
            rows.truncate(limit);
            Ok(rows)
        })
    }

    /// Every row.
    pub fn all(self) -> M::Output<Vec<T>> {
        self.first(usize::MAX)
    }
}

impl<T: Send + 'static> Iterator for Listing<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        if self.page.len() == 0 {
            match self.next_page() {
                Ok(page) => self.page = page.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.page.next().map(Ok)
    }
}
