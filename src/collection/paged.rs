//! A vector in pages. It grows without moving its items, and a clone shares the pages.

use super::unshare;
use triomphe::Arc;

const PAGE_ITEMS: usize = 256;

/// Every page but the last is full, and none is empty.
#[derive(Clone)]
pub struct Paged<T> {
    pages: Vec<Arc<Vec<T>>>,
    len: usize,
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), len: 0 }
    }
}

impl<T: Clone> Paged<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn heap_bytes(&self) -> usize {
        let spare = self.pages.last().map_or(0, |page| page.capacity() - page.len());
        (self.len + spare) * size_of::<T>() + self.pages.len() * 48
    }

    #[inline]
    pub fn get(&self, index: usize) -> &T {
        &self.pages[index / PAGE_ITEMS][index % PAGE_ITEMS]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, index: usize) -> &mut T {
        &mut unshare(&mut self.pages[index / PAGE_ITEMS])[index % PAGE_ITEMS]
    }

    pub fn push(&mut self, item: T) {
        match self.pages.get_mut(self.len / PAGE_ITEMS).map(Arc::make_mut) {
            Some(page) => {
                if page.len() == page.capacity() {
                    page.reserve_exact(page.len().min(PAGE_ITEMS - page.len()));
                }
                page.push(item);
            }
            None => self.pages.push(Arc::new(vec![item])),
        }
        self.len += 1;
    }

    /// Puts the last item in the place of the one at `index`.
    pub fn swap_remove(&mut self, index: usize) -> T {
        self.len -= 1;
        let page = Arc::make_mut(&mut self.pages[self.len / PAGE_ITEMS]);
        let last = page.swap_remove(self.len % PAGE_ITEMS);
        if page.is_empty() {
            self.pages.pop();
        }
        if index == self.len { last } else { std::mem::replace(self.get_mut(index), last) }
    }
}
